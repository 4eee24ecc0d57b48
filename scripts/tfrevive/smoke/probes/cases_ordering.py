"""Kernels that select and reorder: where, top_k and sorts."""

from typing import Any, Iterator, List, Optional

import numpy
import samples
from cases import EDGES, FEW_SIZES, SIZES, Kernel, Maker, Shape, vectors


def _half(random: Any, shape: Shape, dtype: str) -> Any:
    flags = random.randint(0, 2, shape).astype(dtype)
    flags.flat[-1] = 1
    return flags


def _every(random: Any, shape: Shape, dtype: str) -> Any:
    return numpy.ones(shape, dtype)


def _choices(random: Any, shape: Shape, dtype: str) -> Any:
    values = samples.rising(random, shape, dtype)
    return [_half(random, shape, "bool"), values, -values]


def _where(tf: Any, *arguments: Any) -> Any:
    return tf.where(*arguments)


def where() -> Iterator[Kernel]:
    shapes, few = vectors([*SIZES, 1000003]), vectors(FEW_SIZES)
    yield Kernel("Where", "bool", "half true", shapes, _half, _where)
    yield Kernel("Where", "bool", "all true", shapes, _every, _where)
    yield Kernel("Where", "bool", "last true", shapes, samples.only_last, _where)
    yield Kernel("Where", "bool", "rank 2", [(n, 3) for n in FEW_SIZES], _half, _where)
    yield Kernel("Where", "bool", "rank 3", [(2, n, 5) for n in FEW_SIZES], _half, _where)
    yield Kernel("Where", "float32", "", shapes, _half, _where)
    yield Kernel("Where", "float64", "", few, _half, _where)
    yield Kernel("Where", "int64", "", few, _half, _where)
    yield Kernel("Select", "float32", "", few, _choices, _where)


def _keys(k: Optional[int]) -> Maker:
    """With no `k`, a whole row is asked for. That is how tf.sort and tf.argsort work."""
    return lambda random, shape, dtype: [
        samples.largest_last(random, shape, dtype),
        numpy.int32(k or shape[-1]),
    ]


def _top_k(tf: Any, keys: Any, k: Any) -> Any:
    return tf.nn.top_k(keys, k)


def top_k() -> Iterator[Kernel]:
    # A heap serves k below 100 in rows of over 1,000 values, and CUB's sort serves the rest.
    for dtype, sizes in (("float32", SIZES), ("float64", FEW_SIZES)):
        for k in (1, 7, 99, 100, 1025):
            shapes: List[Shape] = [(3, n) for n in [*sizes, 1000, 1001] if n > k]
            yield Kernel("TopK", dtype, f"k={k}", shapes, _keys(k), _top_k)


def _partition(parts: int) -> Kernel:
    """This op sorts its labels with CUB's unsegmented sort, and counts them by key."""

    def make(random: Any, shape: Shape, dtype: str) -> Any:
        return [samples.rising(random, shape, dtype), samples.labels(random, shape[0], parts)]

    def build(tf: Any, values: Any, labels: Any) -> Any:
        return tf.dynamic_partition(values, labels, parts)

    return Kernel("DynamicPartition", "float32", f"{parts} parts", vectors(SIZES), make, build)


def sorting() -> Iterator[Kernel]:
    for dtype in ("float32", "float64", "int64"):
        shapes: List[Shape] = [*((3, n) for n in EDGES), (1, 100003), (1025, 33)]
        yield Kernel("TopK", dtype, "whole rows", shapes, _keys(None), _top_k)
    yield _partition(2)
    yield _partition(37)
