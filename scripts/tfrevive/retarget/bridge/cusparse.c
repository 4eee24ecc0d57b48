/* cuSPARSE's functions that differ. CUDA 11 has one algorithm for them, under another number. */
#include "bridge.h"

enum { MERGE_PATH_OF_11 = 0, MERGE_PATH = 1 };

/* The last argument is the buffer in one, and where to put its size in the other. */
#define WITH_MERGE_PATH(name)                                                                      \
  int name(void *handle, int algorithm, int way, int m, int n, int count, void *alpha,             \
           int alpha_type, void *matrix, void *values, int values_type, void *rows, void *columns, \
           void *x, int x_type, void *beta, int beta_type, void *y, int y_type, int compute_type,  \
           void *last) {                                                                           \
    if (algorithm != MERGE_PATH_OF_11) return refuse("This algorithm of " #name);                  \
    return ORIGINAL(name)(handle, MERGE_PATH, way, m, n, count, alpha, alpha_type, matrix, values, \
                          values_type, rows, columns, x, x_type, beta, beta_type, y, y_type,       \
                          compute_type, last);                                                     \
  }

WITH_MERGE_PATH(cusparseCsrmvEx)
WITH_MERGE_PATH(cusparseCsrmvEx_bufferSize)
