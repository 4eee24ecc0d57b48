// The stand-in for cuBLAS: its matrix products, as plain loops. None of NVIDIA's code runs.
#include "../machine.h"
#include "cuda10.h"

struct cuda10::cublasContext {
  cublasMath_t mode = CUBLAS_DEFAULT_MATH;
};

namespace {

// It is stored column by column, and a column starts `stride` values after the one before.
template <class T>
struct Matrix {
  const T* values;
  int stride;
  cublasOperation_t way;

  Number at(int row, int column) const {
    if (way == CUBLAS_OP_N) return read(values[row + size_t(column) * stride]);
    Number value = read(values[column + size_t(row) * stride]);
    return way == CUBLAS_OP_C ? conj(value) : value;
  }
};

// c = alpha * a * b + beta * c, where a is m by k, and b is k by n.
template <class T>
int multiply(int m, int n, int k, Number alpha, Matrix<T> a, Matrix<T> b, Number beta, T* c,
             int stride) {
  auto turn = take_turn();
  note_use("cuBLAS product");
  for (int column = 0; column < n; column++) {
    for (int row = 0; row < m; row++) {
      Number sum = 0;
      for (int i = 0; i < k; i++) {
        Number x = a.at(row, i), y = b.at(i, column);
        sum += std::is_class_v<T> ? x * y : x.real() * y.real();
      }
      blend(c[row + size_t(column) * stride], alpha, sum, beta);
    }
  }
  return 0;
}

}  // namespace

AS_DECLARED(cublasCreate_v2, cublasHandle_t* handle) {
  *handle = new cublasContext;
  return 0;
}

AS_DECLARED(cublasGetMathMode, cublasHandle_t handle, cublasMath_t* mode) {
  *mode = handle->mode;
  return 0;
}

AS_DECLARED(cublasSetMathMode, cublasHandle_t handle, cublasMath_t mode) {
  if (mode != CUBLAS_DEFAULT_MATH && mode != CUBLAS_TENSOR_OP_MATH) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  handle->mode = mode;
  return 0;
}

AS_DECLARED(cublasGetPointerMode_v2, cublasHandle_t, cublasPointerMode_t* mode) {
  return *mode = CUBLAS_POINTER_MODE_HOST;
}

DOES_NOTHING(cublasSetPointerMode_v2)
DOES_NOTHING(cublasSetStream_v2)
DOES_NOTHING(cublasDestroy_v2)
DOES_NOTHING(cublasLtCreate)
DOES_NOTHING(cublasLtDestroy)

#define SHAPE cublasHandle_t, cublasOperation_t ta, cublasOperation_t tb, int m, int n, int k
#define PRODUCTS(letter, T)                                                                        \
  AS_DECLARED(cublas##letter##gemm_v2, SHAPE, const T* alpha, const T* a, int lda, const T* b,     \
              int ldb, const T* beta, T* c, int ldc) {                                             \
    return multiply<T>(m, n, k, read(*alpha), {a, lda, ta}, {b, ldb, tb}, read(*beta), c, ldc);    \
  }                                                                                                \
  AS_DECLARED(cublas##letter##gemmBatched, SHAPE, const T* alpha, const T* const* a, int lda,      \
              const T* const* b, int ldb, const T* beta, T* const* c, int ldc, int count) {        \
    for (int i = 0; i < count; i++) {                                                              \
      multiply<T>(m, n, k, read(*alpha), {a[i], lda, ta}, {b[i], ldb, tb}, read(*beta), c[i], ldc); \
    }                                                                                              \
    return 0;                                                                                      \
  }                                                                                                \
  AS_DECLARED(cublas##letter##gemmStridedBatched, SHAPE, const T* alpha, const T* a, int lda,      \
              long long a_step, const T* b, int ldb, long long b_step, const T* beta, T* c,        \
              int ldc, long long c_step, int count) {                                              \
    for (; count--; a += a_step, b += b_step, c += c_step) {                                       \
      multiply<T>(m, n, k, read(*alpha), {a, lda, ta}, {b, ldb, tb}, read(*beta), c, ldc);         \
    }                                                                                              \
    return 0;                                                                                      \
  }                                                                                                \
  /* A vector is taken as a row, whose stride is the step between its values. */                   \
  AS_DECLARED(cublas##letter##gemv_v2, cublasHandle_t, cublasOperation_t ta, int m, int n,         \
              const T* alpha, const T* a, int lda, const T* x, int x_step, const T* beta, T* y,    \
              int y_step) {                                                                        \
    if (y_step != 1) return CUBLAS_STATUS_NOT_SUPPORTED;                                           \
    if (ta != CUBLAS_OP_N) std::swap(m, n);                                                        \
    Matrix<T> vector{x, x_step, CUBLAS_OP_T};                                                      \
    return multiply<T>(m, 1, n, read(*alpha), {a, lda, ta}, vector, read(*beta), y, m);            \
  }

FOR_EACH_TYPE(PRODUCTS)

// TensorFlow scales an inverse FFT with these.
#define SCALING(name, Factor, T)                                                        \
  AS_DECLARED(name, cublasHandle_t, int count, const Factor* factor, T* x, int step) {  \
    auto turn = take_turn();                                                            \
    for (; count--; x += step) blend(*x, read(*factor), read(*x), 0);                   \
    return 0;                                                                           \
  }

SCALING(cublasSscal_v2, float, float)
SCALING(cublasDscal_v2, double, double)
SCALING(cublasCsscal_v2, float, cuComplex)
SCALING(cublasZdscal_v2, double, cuDoubleComplex)

// It stores half precision, and computes in single.
AS_DECLARED(cublasSgemmEx, SHAPE, const float* alpha, const void* a, cudaDataType a_type, int lda,
            const void* b, cudaDataType b_type, int ldb, const float* beta, void* c,
            cudaDataType c_type, int ldc) {
  if (a_type != CUDA_R_16F || b_type != a_type || c_type != a_type) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  using Half = _Float16;
  return multiply<Half>(m, n, k, *alpha, {(const Half*)a, lda, ta}, {(const Half*)b, ldb, tb},
                        *beta, (Half*)c, ldc);
}

// As on a real Kepler card. These need capability 5.0.
STAND_IN(cublasGemmEx) { return CUBLAS_STATUS_ARCH_MISMATCH; }
STAND_IN(cublasGemmBatchedEx) { return CUBLAS_STATUS_ARCH_MISMATCH; }
STAND_IN(cublasGemmStridedBatchedEx) { return CUBLAS_STATUS_ARCH_MISMATCH; }
