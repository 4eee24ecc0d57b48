// The stand-in for cuSOLVER: Cholesky's factorisation, as a plain loop.
#include "../machine.h"
#include "cuda10.h"

namespace {

// Returns 0, or the order of the first corner that is not positive definite.
template <class T>
int factorise(cublasFillMode_t half, int n, T* matrix, int stride) {
  auto turn = take_turn();
  note_use("cuSOLVER Cholesky");
  // The upper half holds the lower factor's conjugate transpose, which obeys the same equations.
  auto at = [&](int row, int column) -> T& {
    if (half == CUBLAS_FILL_MODE_UPPER) std::swap(row, column);
    return matrix[row + size_t(column) * stride];
  };
  for (int column = 0; column < n; column++) {
    for (int row = column; row < n; row++) {
      Number rest = read(at(row, column));
      for (int i = 0; i < column; i++) rest -= read(at(row, i)) * conj(read(at(column, i)));
      if (row == column && !(rest.real() > 0)) return column + 1;
      write(at(row, column), row == column ? sqrt(rest.real()) : rest / read(at(column, column)));
    }
  }
  return 0;
}

}  // namespace

AS_DECLARED(cusolverDnCreate, cusolverDnHandle_t* handle) {
  *handle = cusolverDnHandle_t(new char);
  return 0;
}

DOES_NOTHING(cusolverDnSetStream)
DOES_NOTHING(cusolverDnDestroy)

#define CHOLESKY(letter, T)                                                                       \
  AS_DECLARED(cusolverDn##letter##potrf_bufferSize, cusolverDnHandle_t, cublasFillMode_t, int,    \
              T*, int, int* size) {                                                               \
    *size = 1;                                                                                    \
    return 0;                                                                                     \
  }                                                                                               \
  AS_DECLARED(cusolverDn##letter##potrf, cusolverDnHandle_t, cublasFillMode_t half, int n, T* a,  \
              int lda, T*, int, int* info) {                                                      \
    *info = factorise(half, n, a, lda);                                                           \
    return 0;                                                                                     \
  }                                                                                               \
  AS_DECLARED(cusolverDn##letter##potrfBatched, cusolverDnHandle_t, cublasFillMode_t half, int n, \
              T** a, int lda, int* infos, int count) {                                            \
    for (int i = 0; i < count; i++) infos[i] = factorise(half, n, a[i], lda);                     \
    return 0;                                                                                     \
  }

FOR_EACH_TYPE(CHOLESKY)
