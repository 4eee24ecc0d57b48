// The stand-in for cuSPARSE's products of a sparse matrix with a dense one, as plain loops.
// Descriptors are made by the real library, and are read back through it.
#include <dlfcn.h>

#include <algorithm>

#include "../fault.h"
#include "../machine.h"
#include "cuda10.h"

namespace {

#define CALL_REAL(name, ...) \
  if (decltype(&name)(dlsym(dlopen("libcusparse.so.10", RTLD_NOW), #name))(__VA_ARGS__)) fault(#name)

// Where each row starts among the values, and the column of each value.
struct Sparse {
  int64_t rows;
  const int *starts, *columns;
  const void* values;
};

// It is stored column by column.
struct Dense {
  int64_t rows, columns, stride;
  void* values;
};

// c = alpha * a * b + beta * c.
int multiply(cudaDataType type, const void* alpha, Sparse a, Dense b, cusparseOperation_t b_way,
             const void* beta, Dense c) {
  auto turn = take_turn();
  auto work = [&]<class T>(T) {
    auto in_b = [&](int64_t row, int64_t column) {
      if (b_way != CUSPARSE_OPERATION_NON_TRANSPOSE) std::swap(row, column);
      Number value = read(static_cast<T*>(b.values)[row + column * b.stride]);
      return b_way == CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE ? conj(value) : value;
    };
    for (int64_t place = 0; place < c.rows * c.columns; place++) {
      int64_t row = place % c.rows, column = place / c.rows;
      Number sum = 0;
      for (int i = a.starts[row]; i < a.starts[row + 1]; i++) {
        sum += read(static_cast<const T*>(a.values)[i]) * in_b(a.columns[i], column);
      }
      blend(static_cast<T*>(c.values)[row + column * c.stride], read(*(const T*)alpha), sum,
            read(*(const T*)beta));
    }
  };
  return with_type(type, work) ? 0 : CUSPARSE_STATUS_NOT_SUPPORTED;
}

Sparse described_by(cusparseSpMatDescr_t descriptor) {
  Sparse a;
  int64_t columns, count;
  cusparseIndexType_t of_starts, of_columns;
  cusparseIndexBase_t base;
  cudaDataType type;
  CALL_REAL(cusparseCsrGet, descriptor, &a.rows, &columns, &count, (void**)&a.starts,
            (void**)&a.columns, (void**)&a.values, &of_starts, &of_columns, &base, &type);
  if (of_starts != CUSPARSE_INDEX_32I || of_columns != of_starts || base) {
    fault("there is no stand-in for such indices");
  }
  return a;
}

Dense described_by(cusparseDnMatDescr_t descriptor) {
  Dense b;
  cudaDataType type;
  cusparseOrder_t order;
  CALL_REAL(cusparseDnMatGet, descriptor, &b.rows, &b.columns, &b.stride, &b.values, &type, &order);
  if (order != CUSPARSE_ORDER_COL) fault("there is no stand-in for a matrix stored by rows");
  return b;
}

}  // namespace

AS_DECLARED(cusparseCreate, cusparseHandle_t* handle) {
  *handle = cusparseHandle_t(new char);
  return 0;
}

DOES_NOTHING(cusparseSetStream)
DOES_NOTHING(cusparseDestroy)

AS_DECLARED(cusparseXcoo2csr, cusparseHandle_t, const int* rows, int count, int m, int* starts,
            cusparseIndexBase_t) {
  auto turn = take_turn();
  for (int row = 0; row <= m; row++) starts[row] = std::lower_bound(rows, rows + count, row) - rows;
  return 0;
}

#define MATRIX_PRODUCT                                                                     \
  cusparseHandle_t, cusparseOperation_t a_way, cusparseOperation_t b_way, const void *alpha, \
      cusparseSpMatDescr_t a, cusparseDnMatDescr_t b, const void *beta, cusparseDnMatDescr_t c, \
      cudaDataType type, cusparseSpMMAlg_t algorithm

AS_DECLARED(cusparseSpMM_bufferSize, MATRIX_PRODUCT, size_t* bytes) {
  *bytes = 8;
  return 0;
}

AS_DECLARED(cusparseSpMM, MATRIX_PRODUCT, void*) {
  if (a_way || algorithm != CUSPARSE_MM_ALG_DEFAULT) return CUSPARSE_STATUS_NOT_SUPPORTED;
  note_use("cuSPARSE product");
  return multiply(type, alpha, described_by(a), described_by(b), b_way, beta, described_by(c));
}

#define VECTOR_PRODUCT                                                                            \
  cusparseHandle_t, cusparseAlgMode_t algorithm, cusparseOperation_t way, int m, int n, int,      \
      const void *alpha, cudaDataType, cusparseMatDescr_t, const void *values, cudaDataType,      \
      const int *starts, const int *columns, const void *x, cudaDataType, const void *beta,       \
      cudaDataType, void *y, cudaDataType, cudaDataType type

AS_DECLARED(cusparseCsrmvEx_bufferSize, VECTOR_PRODUCT, size_t* bytes) {
  *bytes = 8;
  return 0;
}

// TensorFlow asks for this algorithm, under a number that 10.2 gives to another.
AS_DECLARED(cusparseCsrmvEx, VECTOR_PRODUCT, void*) {
  if (way || algorithm != CUSPARSE_ALG_MERGE_PATH) return CUSPARSE_STATUS_NOT_SUPPORTED;
  note_use("cuSPARSE product with a vector");
  Dense vector{n, 1, n, const_cast<void*>(x)};
  return multiply(type, alpha, {m, starts, columns, values}, vector, way, beta, {m, 1, m, y});
}
