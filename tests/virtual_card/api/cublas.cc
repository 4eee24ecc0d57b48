// The stand-in for cuBLAS: its matrix products, as plain loops. None of NVIDIA's code runs.
#include <complex>

#include "../machine.h"
#include "takeover.h"

namespace {

enum Transposition { kPlain, kTransposed, kConjugated };

// It is stored column by column, and a column starts `stride` values after the one before.
template <class T>
struct Matrix {
  const T* values;
  int stride;
  Transposition transposition;

  T at(int row, int column) const {
    if (transposition == kPlain) return values[row + size_t(column) * stride];
    T value = values[column + size_t(row) * stride];
    if constexpr (std::is_class_v<T>) return transposition == kConjugated ? conj(value) : value;
    return value;
  }
};

// c = alpha * a * b + beta * c, where a is m by k, and b is k by n.
template <class T>
int multiply(int m, int n, int k, T alpha, Matrix<T> a, Matrix<T> b, T beta, T* c, int stride) {
  using Sum = std::conditional_t<std::is_class_v<T>, std::complex<double>, double>;
  auto turn = take_turn();
  note_use("cuBLAS product");
  for (int column = 0; column < n; column++) {
    for (int row = 0; row < m; row++) {
      Sum sum = 0;
      for (int i = 0; i < k; i++) sum += Sum(a.at(row, i)) * Sum(b.at(i, column));
      T& result = c[row + size_t(column) * stride];
      // With a beta of 0, c may hold anything, even NaN.
      result = beta == T(0) ? alpha * T(sum) : alpha * T(sum) + beta * result;
    }
  }
  return 0;
}

}  // namespace

STAND_IN(cublasCreate_v2, void** handle) {
  *handle = new char;
  return 0;
}

// 0 is the default of both modes.
STAND_IN(cublasGetPointerMode_v2, void*, int* mode) { return *mode = 0; }
STAND_IN(cublasGetMathMode, void*, int* mode) { return *mode = 0; }
DOES_NOTHING(cublasSetPointerMode_v2)
DOES_NOTHING(cublasSetMathMode)
DOES_NOTHING(cublasSetStream_v2)
DOES_NOTHING(cublasDestroy_v2)

// cuBLAS has each function once for each type, which a letter names.
#define PRODUCTS(letter, T)                                                                       \
  STAND_IN(cublas##letter##gemm_v2, void*, Transposition ta, Transposition tb, int m, int n,      \
           int k, T* alpha, T* a, int lda, T* b, int ldb, T* beta, T* c, int ldc) {               \
    return multiply<T>(m, n, k, *alpha, {a, lda, ta}, {b, ldb, tb}, *beta, c, ldc);               \
  }                                                                                               \
  STAND_IN(cublas##letter##gemmBatched, void*, Transposition ta, Transposition tb, int m, int n,  \
           int k, T* alpha, T** a, int lda, T** b, int ldb, T* beta, T** c, int ldc, int count) { \
    for (int i = 0; i < count; i++) {                                                             \
      multiply<T>(m, n, k, *alpha, {a[i], lda, ta}, {b[i], ldb, tb}, *beta, c[i], ldc);           \
    }                                                                                             \
    return 0;                                                                                     \
  }                                                                                               \
  /* A vector is taken as a row, whose stride is the step between its values. */                  \
  STAND_IN(cublas##letter##gemv_v2, void*, Transposition ta, int m, int n, T* alpha, T* a,        \
           int lda, T* x, int x_step, T* beta, T* y, int y_step) {                                \
    if (y_step != 1) return 15; /* Not supported. */                                              \
    if (ta != kPlain) std::swap(m, n);                                                            \
    return multiply<T>(m, 1, n, *alpha, {a, lda, ta}, {x, x_step, kTransposed}, *beta, y, m);     \
  }

PRODUCTS(S, float)
PRODUCTS(D, double)
PRODUCTS(C, std::complex<float>)
PRODUCTS(Z, std::complex<double>)
