"""The kernels that MLIR generates, and half precision, which a 3.0 card has to emulate."""

from typing import Any, Callable, Iterator

import samples
from cases import Kernel, Shape, around, vectors

SHAPES = vectors([*around([4, 256, 1024]), 5003])
# The last digit of half precision, and of the card's quick single-precision functions.
TOLERANCES = {"float16": 2e-3, "float32": 1e-5}


def _quarters(count: int) -> Callable[..., Any]:
    """Their sums and products are exact in half precision."""

    def make(random: Any, shape: Shape, dtype: str) -> Any:
        return list((random.randint(-12, 13, (count, *shape)) / 4).astype(dtype))

    return make


def _raw(op: str) -> Callable[..., Any]:
    return lambda tf, *inputs: getattr(tf.raw_ops, op)(**dict(zip("xy", inputs)))


def _sum(tf: Any, x: Any) -> Any:
    return tf.reduce_sum(x)


def _negative(random: Any, shape: Shape, dtype: str) -> Any:
    return -samples.counts(random, shape, dtype)


def elementwise() -> Iterator[Kernel]:
    for dtype, tolerance in TOLERANCES.items():
        for op in ("AddV2", "Sub", "Mul", "Maximum", "Less", "Equal"):
            yield Kernel(op, dtype, "", SHAPES, _quarters(2), _raw(op))
        for op in ("Neg", "Exp", "Tanh", "Sigmoid"):
            yield Kernel(op, dtype, "", SHAPES, _quarters(1), _raw(op), tolerance)
    yield Kernel("Sum", "float16", "", SHAPES[:-1], _quarters(1), _sum)
    # From 2.8 on, TensorFlow makes this kernel while it runs, and the driver compiles it.
    yield Kernel("Abs", "int16", "", SHAPES[:3], _negative, _raw("Abs"))
