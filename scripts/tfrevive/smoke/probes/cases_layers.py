"""Pooling and batch norm, with their gradients. Images are batch, height, width and channels."""

from typing import Any, Callable, Iterator, List

import samples
from cases import Kernel, Maker, Shape, around

# cuDNN and the CPU add in different orders, and take roots in different ways.
POOL_TOLERANCE, NORM_TOLERANCE = 1e-5, 2e-4
_WIDTHS = around([32, 128, 256, 512, 1024])
_CHANNELS = around([32, 128, 256])


def _pool(function: str, window: int, stride: int, padding: str) -> Callable[..., Any]:
    sizes = [1, window, window, 1], [1, stride, stride, 1]
    return lambda tf, x: getattr(tf.nn, function)(x, *sizes, padding)


def _gradient(forward: Callable[..., Any]) -> Callable[..., Any]:
    """The last input is the gradient that arrives from above."""
    return lambda tf, *x: tf.gradients(forward(tf, *x[:-1]), list(x[:-1]), x[-1])


def _with_slopes(image: Maker, stride: int) -> Maker:
    def make(random: Any, shape: Shape, dtype: str) -> Any:
        batch, height, width, channels = shape
        pooled = (batch, height // stride, width // stride, channels)
        return [image(random, shape, dtype), samples.counts(random, pooled, dtype)]

    return make


def pooling() -> Iterator[Kernel]:
    shapes: List[Shape] = [(1, 2, 2 * n, 1) for n in _WIDTHS]
    shapes += [*((1, 6, 10, n) for n in _CHANNELS), (5, 66, 62, 17)]
    for variant, window, stride, padding in (("2x2", 2, 2, "VALID"), ("3x3", 3, 1, "SAME")):
        # With a tie, the gradient of a maximum could go to either value.
        for op, function, image, tolerance in (
            ("MaxPool", "max_pool", samples.distinct, 0.0),
            ("AvgPool", "avg_pool", samples.counts, POOL_TOLERANCE),
        ):
            pool, both = _pool(function, window, stride, padding), _with_slopes(image, stride)
            yield Kernel(op, "float32", variant, shapes, image, pool, tolerance)
            yield Kernel(f"{op}Grad", "float32", variant, shapes, both, _gradient(pool), tolerance)
    # In some releases, the CPU's indices count the batch and the card's do not.
    single = [shape for shape in shapes if shape[0] == 1]
    pool = _pool("max_pool_with_argmax", 2, 2, "VALID")
    yield Kernel("MaxPoolWithArgmax", "float32", "2x2", single, samples.distinct, pool)


def _image_and(vectors: int) -> Maker:
    """An image, and vectors of its channels: scale and offset, then mean and variance."""

    def make(random: Any, shape: Shape, dtype: str) -> Any:
        # A scale above 1 would magnify the rounding of the variance.
        small = [samples.counts(random, shape[-1:], dtype) / 8 for _ in range(vectors)]
        return [samples.counts(random, shape, dtype), *small]

    return make


def _image_and_slopes(random: Any, shape: Shape, dtype: str) -> Any:
    image, scale, offset = _image_and(2)(random, shape, dtype)
    # Slopes that follow the image keep the scale's gradient from cancelling down to its rounding.
    return [image, scale, offset, image + samples.counts(random, shape, dtype)]


def _train(tf: Any, *x: Any) -> Any:
    return tf.nn.fused_batch_norm(*x, is_training=True)


def _infer(tf: Any, *x: Any) -> Any:
    return tf.nn.fused_batch_norm(*x, is_training=False)[0]


def batch_norm() -> Iterator[Kernel]:
    # A channel has so few values that the loss of one moves its mean by more than the tolerance.
    shapes: List[Shape] = [(1, 1, n, 3) for n in [*_WIDTHS, *around([896])]]
    shapes += [*((2, 5, 7, n) for n in _CHANNELS), (4, 17, 15, 65)]
    slopes = _gradient(lambda tf, *x: _train(tf, *x)[0])
    for op, variant, make, build in (
        ("FusedBatchNorm", "training", _image_and(2), _train),
        ("FusedBatchNorm", "inference", _image_and(4), _infer),
        ("FusedBatchNormGrad", "training", _image_and_slopes, slopes),
    ):
        yield Kernel(op, "float32", variant, shapes, make, build, NORM_TOLERANCE)
