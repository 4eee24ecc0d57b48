"""The work that a bridged TensorFlow leaves to cuBLAS, cuFFT, cuSOLVER and cuSPARSE."""

from typing import Any, Callable, Iterator, List

import numpy
from cases import Kernel, Shape

TYPES = ("float32", "float64", "complex64", "complex128")
# The libraries and the CPU add in different orders.
TOLERANCE = 1e-3


def _whole(random: Any, shape: Shape, dtype: str) -> Any:
    """So small that their sums of products are exact, even in half precision."""
    real, imaginary = random.randint(-3, 4, (2, *shape))
    return (real + 1j * imaginary if "complex" in dtype else real).astype(dtype)


def _factors(transposed: bool, shared: bool) -> Callable[..., Any]:
    """A shape ends in the sizes m, k and n. Both factors can have a batch, or only the first."""

    def make(random: Any, shape: Shape, dtype: str) -> Any:
        *batch, m, k, n = shape
        first = (*batch, k, m) if transposed else (*batch, m, k)
        second = (*([1] * len(batch) if shared else batch), k, n)
        return [_whole(random, first, dtype), _whole(random, second, dtype)]

    return make


def products() -> Iterator[Kernel]:
    plain: List[Shape] = [(1, 5, 1), (33, 7, 1), (1, 9, 65), (31, 33, 17), (65, 129, 63)]
    batched: List[Shape] = [(3, 5, 7, 1), (2, 33, 31, 17), (17, 8, 16, 9)]
    # Half precision comes last, since a refusal can spoil the work that follows it.
    for dtype in (*TYPES, "float16"):
        for op, variant, shapes, transposed, shared in (
            ("MatMul", "", plain, False, False),
            ("MatMul", "adjoint", plain, True, False),
            ("BatchMatMul", "", batched, False, False),
            ("BatchMatMul", "adjoint, one second factor", batched, True, True),
            ("BatchMatMul", "two batch axes", [(2, *shape) for shape in batched], False, True),
        ):
            make, build = _factors(transposed, shared), _product(transposed)
            yield Kernel(op, dtype, variant, shapes, make, build, may_refuse=dtype == "float16")


def _product(transposed: bool) -> Callable[..., Any]:
    return lambda tf, a, b: tf.matmul(a, b, adjoint_a=transposed)


def _signal(random: Any, shape: Shape, dtype: str) -> Any:
    """Its transform is of the order of 1."""
    return _whole(random, shape, dtype) / float(numpy.prod(shape[1:])) ** 0.5


def fft() -> Iterator[Kernel]:
    # cuFFT has other code for powers of two, for small factors and for large primes.
    rows: List[Shape] = [(1, 8), (3, 64), (2, 30), (5, 127), (2, 1000), (1, 1024)]
    images: List[Shape] = [(1, 8, 16), (3, 6, 10), (2, 33, 18)]
    for real, dtype in (("float32", "complex64"), ("float64", "complex128")):
        for op, shapes in (("FFT", rows), ("IFFT", rows), ("FFT2D", images)):
            yield Kernel(op, dtype, "", shapes, _signal, _transform(op), TOLERANCE)
        yield Kernel("RFFT", real, "", rows, _signal, _transform("RFFT"), TOLERANCE)
        yield Kernel("IRFFT", real, "of an RFFT", rows, _signal, _there_and_back, TOLERANCE)


def _transform(op: str) -> Callable[..., Any]:
    return lambda tf, x: getattr(tf.signal, op.lower())(x)


def _there_and_back(tf: Any, x: Any) -> Any:
    return tf.signal.irfft(tf.signal.rfft(x) * 2)


def _positive_definite(random: Any, shape: Shape, dtype: str) -> Any:
    batch, size = shape
    root = _whole(random, (batch, size, size), dtype)
    return (root @ root.conj().swapaxes(1, 2) / size + numpy.eye(size)).astype(dtype)


def cholesky() -> Iterator[Kernel]:
    # TensorFlow has cuSOLVER do many small matrices in one call, and others one by one.
    shapes: List[Shape] = [(1, 1), (1, 5), (1, 33), (2, 130), (40, 3), (70, 9)]
    for dtype in TYPES:
        yield Kernel("Cholesky", dtype, "", shapes, _positive_definite, _factorise, TOLERANCE)


def _factorise(tf: Any, x: Any) -> Any:
    return tf.linalg.cholesky(x)


def _mostly_zeros(random: Any, shape: Shape, dtype: str) -> Any:
    rows, inner, columns = shape
    sparse = _whole(random, (rows, inner), dtype) * (random.rand(rows, inner) < 0.2)
    sparse[-1, -1] = 1
    return [sparse, numpy.argwhere(sparse), _whole(random, (inner, columns), dtype)]


def _sparse_product(tf: Any, sparse: Any, places: Any, dense: Any) -> Any:
    places.set_shape([None, 2])
    matrix = tf.raw_ops.DenseToCSRSparseMatrix(dense_input=sparse, indices=places)
    return tf.raw_ops.SparseMatrixMatMul(a=matrix, b=dense)


def sparse() -> Iterator[Kernel]:
    # A single column goes to another function of cuSPARSE.
    shapes: List[Shape] = [(5, 7, 3), (33, 65, 17), (130, 40, 2), (9, 6, 1), (257, 129, 1)]
    for dtype in TYPES:
        yield Kernel("SparseMatrixMatMul", dtype, "", shapes, _mostly_zeros, _sparse_product)
