"""Kernels that combine many values: reductions, scans and histograms."""

from typing import Any, Callable, Iterator, List, Optional, Sequence

import numpy
import samples
from cases import EDGES, FEW_SIZES, SIZES, Kernel, Shape, around, vectors

# TensorFlow hands a whole tensor to CUB only above 2**18 values, and rows from 1,024 on.
_PAST_OWN_KERNELS = [*around([2**18, 52 * 5120, 65 * 4096]), 1000003]


def _reduce(function: str, axis: Optional[Sequence[int]]) -> Callable[..., Any]:
    return lambda tf, x: getattr(tf, function)(x, axis)


def _paths(sizes: Sequence[int]) -> Iterator[Any]:
    """Each way in which TensorFlow launches a reduction: its name, its axes and its shapes."""
    yield "whole", None, vectors([*sizes, *_PAST_OWN_KERNELS])
    yield "rows", [1], [*((5, n) for n in sizes), *((n, 33) for n in around([128, 1024]))]
    wide = [(65, n) for n in around([16, 32, 512, 4096])]
    yield "columns", [0], [*((n, 3) for n in sizes), *((n, 33) for n in FEW_SIZES), *wide]
    yield "middle axis", [1], [*((2, n, 3) for n in sizes), (33, 31, 65), (2, 4097, 129)]
    yield "outer axes", [0, 2], [(3, 2, n) for n in sizes]


def _all_but_last(random: Any, shape: Shape, dtype: str) -> Any:
    return ~samples.only_last(random, shape, dtype)


def reductions() -> Iterator[Kernel]:
    for op, dtype, sizes, make in (
        ("Sum", "float32", SIZES, samples.counts),
        ("Sum", "float64", FEW_SIZES, samples.counts),
        ("Sum", "int64", FEW_SIZES, samples.counts),
        ("Max", "float32", FEW_SIZES, samples.rising),
        ("Min", "float64", FEW_SIZES, samples.falling),
        ("Mean", "float64", FEW_SIZES, samples.counts),
    ):
        # Only the division of a mean can round.
        tolerance = 1e-12 if op == "Mean" else 0.0
        for variant, axis, shapes in _paths(sizes):
            build = _reduce(f"reduce_{op.lower()}", axis)
            yield Kernel(op, dtype, variant, shapes, make, build, tolerance)
    rows: List[Shape] = [(5, n) for n in FEW_SIZES]
    whole = vectors([*FEW_SIZES, *_PAST_OWN_KERNELS])
    for op, dtype, make in (
        ("Prod", "float32", samples.signs),
        ("Any", "bool", samples.only_last),
        ("All", "bool", _all_but_last),
    ):
        yield Kernel(op, dtype, "whole", whole, make, _reduce(f"reduce_{op.lower()}", None))
        yield Kernel(op, dtype, "rows", rows, make, _reduce(f"reduce_{op.lower()}", [1]))
    yield Kernel("Mean", "float32", "rows", rows, samples.counts, _reduce("reduce_mean", [1]), 2e-6)
    yield Kernel("ArgMax", "float32", "", rows, samples.largest_last, lambda tf, x: tf.argmax(x, 1))
    yield from _cross_entropies()


def _cross_entropies() -> Iterator[Kernel]:
    """Their sums call themselves once more for each doubling past 1,024, which takes stack."""

    def sparse(random: Any, shape: Shape, dtype: str) -> Any:
        logits = random.uniform(0, 1, shape).astype(dtype)
        logits[:, -1] += 4
        return [logits, samples.labels(random, shape[0], shape[1], "int64")]

    def dense(random: Any, shape: Shape, dtype: str) -> Any:
        logits, labels = sparse(random, shape, dtype)
        return [logits, (labels[:, None] == numpy.arange(shape[1])).astype(dtype)]

    def raw(name: str) -> Callable[..., Any]:
        # The public functions add checks that some releases cannot place on a card.
        from tensorflow.python.ops import gen_nn_ops

        function = getattr(gen_nn_ops, name, None) or getattr(gen_nn_ops, f"_{name}")
        return lambda tf, logits, labels: list(function(logits, labels))

    shapes: List[Shape] = [(5, n) for n in around([32, 1024, 2048, 4096])]
    op, name = "SoftmaxCrossEntropyWithLogits", "softmax_cross_entropy_with_logits"
    yield Kernel(op, "float32", "", shapes, dense, raw(name), 1e-4)
    yield Kernel(f"Sparse{op}", "float32", "", shapes, sparse, raw(f"sparse_{name}"), 1e-4)


def _cumsum(axis: int, **options: bool) -> Callable[..., Any]:
    return lambda tf, x: tf.cumsum(x, axis, **options)


def scans() -> Iterator[Kernel]:
    rows: List[Shape] = [(3, n) for n in FEW_SIZES]
    columns: List[Shape] = [(n, 3) for n in FEW_SIZES]
    for dtype in ("float32", "float64"):
        yield Kernel("Cumsum", dtype, "", vectors(SIZES), samples.counts, _cumsum(0))
        yield Kernel("Cumsum", dtype, "columns", columns, samples.counts, _cumsum(0))
        for option in ("exclusive", "reverse"):
            build = _cumsum(1, **{option: True})
            yield Kernel("Cumsum", dtype, option, rows, samples.counts, build)
    yield Kernel("Cumprod", "float32", "", rows, samples.signs, lambda tf, x: tf.cumprod(x, 1))


def _bincount(tf: Any, values: Any, bins: Any, weights: Any) -> Any:
    # The public function adds int32 ops that some releases cannot place on a card.
    from tensorflow.python.ops import gen_math_ops

    return gen_math_ops.bincount(values, bins, weights)


def _histograms(bins: int) -> Iterator[Kernel]:
    def centres(random: Any, shape: Shape, dtype: str) -> Any:
        """No value is near the edge of a bin, where rounding would decide."""
        return (random.randint(0, bins, shape) + 0.5).astype(dtype)

    def unweighted(random: Any, shape: Shape, dtype: str) -> Any:
        values = random.randint(0, bins, shape).astype("int32")
        return [values, numpy.int32(bins), numpy.zeros(0, dtype)]

    def histogram(tf: Any, x: Any) -> Any:
        return tf.histogram_fixed_width(x, [0.0, float(bins)], bins)

    variant, shapes = f"{bins} bins", vectors([*EDGES, 300007])
    yield Kernel("HistogramFixedWidth", "float32", variant, shapes, centres, histogram)
    yield Kernel("Bincount", "float32", variant, shapes, unweighted, _bincount)


def histograms() -> Iterator[Kernel]:
    # CUB counts up to 256 bins in shared memory, and more in global memory.
    yield from _histograms(16)
    yield from _histograms(512)
