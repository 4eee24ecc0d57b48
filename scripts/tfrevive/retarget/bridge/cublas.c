/* cuBLAS's functions that differ. */
#include "bridge.h"

enum { DEFAULT_MATH, TENSOR_OP_MATH, PEDANTIC_MATH, TF32_MATH };

/* The two new modes forbid or allow shortcuts that no card of CUDA 10.2 takes unasked. */
int cublasSetMathMode(void *handle, int mode) {
  if (mode == PEDANTIC_MATH || mode == TF32_MATH) mode = DEFAULT_MATH;
  if (mode != DEFAULT_MATH && mode != TENSOR_OP_MATH) return refuse("This math mode of cuBLAS");
  return ORIGINAL(cublasSetMathMode)(handle, mode);
}

enum { R_32F = 0, R_64F = 1, R_16F = 2, C_32F = 4, C_64F = 5, R_32I = 10, C_32U = 13, NONE = -1 };

/* CUDA 11 names the precision of a product by a cublasComputeType_t. 10.2 names it by a data type,
 * which is complex if the result is. 10.2's last data type is C_32U, so it has no bfloat16. */
static int compute_type(int precision, int a_type, int b_type, int c_type) {
  if (a_type > C_32U || b_type > C_32U || c_type > C_32U) return NONE;
  switch (precision) {
    case 64: case 65: return R_16F;
    /* The last three only allow less precision. */
    case 68: case 69: case 74: case 75: case 77: return c_type == C_32F ? C_32F : R_32F;
    case 70: case 71: return c_type == C_64F ? C_64F : R_64F;
    case 72: case 73: return R_32I;
    default: return NONE;
  }
}

int cublasGemmEx(void *handle, int a_way, int b_way, int m, int n, int k, void *alpha, void *a,
                 int a_type, int lda, void *b, int b_type, int ldb, void *beta, void *c, int c_type,
                 int ldc, int precision, int algorithm) {
  int type = compute_type(precision, a_type, b_type, c_type);
  if (type == NONE) return refuse("A product of this type");
  return ORIGINAL(cublasGemmEx)(handle, a_way, b_way, m, n, k, alpha, a, a_type, lda, b, b_type,
                                ldb, beta, c, c_type, ldc, type, algorithm);
}

int cublasGemmBatchedEx(void *handle, int a_way, int b_way, int m, int n, int k, void *alpha,
                        void *a, int a_type, int lda, void *b, int b_type, int ldb, void *beta,
                        void *c, int c_type, int ldc, int count, int precision, int algorithm) {
  int type = compute_type(precision, a_type, b_type, c_type);
  if (type == NONE) return refuse("A product of this type");
  return ORIGINAL(cublasGemmBatchedEx)(handle, a_way, b_way, m, n, k, alpha, a, a_type, lda, b,
                                       b_type, ldb, beta, c, c_type, ldc, count, type, algorithm);
}

int cublasGemmStridedBatchedEx(void *handle, int a_way, int b_way, int m, int n, int k, void *alpha,
                               void *a, int a_type, int lda, long long a_step, void *b, int b_type,
                               int ldb, long long b_step, void *beta, void *c, int c_type, int ldc,
                               long long c_step, int count, int precision, int algorithm) {
  int type = compute_type(precision, a_type, b_type, c_type);
  if (type == NONE) return refuse("A product of this type");
  return ORIGINAL(cublasGemmStridedBatchedEx)(handle, a_way, b_way, m, n, k, alpha, a, a_type, lda,
                                              a_step, b, b_type, ldb, b_step, beta, c, c_type, ldc,
                                              c_step, count, type, algorithm);
}
