"""Data on which a right kernel is exact in any order of work, and a lost element shows."""

from typing import Any

import numpy
from cases import Shape


def counts(random: Any, shape: Shape, dtype: str) -> Any:
    """Whole numbers above zero. Two million of them still add up exactly in float32."""
    small = random.randint(1, 8, shape).astype(dtype)
    if small.itemsize < 8:
        return small
    # Both halves of a 64-bit word must matter.
    return small + random.randint(1, 8, shape).astype(dtype) * 2**29


def rising(random: Any, shape: Shape, dtype: str) -> Any:
    """Along any axis, the largest comes last, where a tile is cut short."""
    return numpy.cumsum(random.randint(1, 8, shape)).reshape(shape).astype(dtype)


def falling(random: Any, shape: Shape, dtype: str) -> Any:
    return -rising(random, shape, dtype)


def signs(random: Any, shape: Shape, dtype: str) -> Any:
    """Factors that cannot overflow. The last of each row doubles the product."""
    values = random.choice([-1, 1], shape).astype(dtype)
    values[..., -1] *= 2
    return values


def distinct(random: Any, shape: Shape, dtype: str) -> Any:
    """Keys with no ties, of both signs, which differ in every digit of a radix sort."""
    size = int(numpy.prod(shape))
    step = 7919 * 2**27 + 104729 if dtype == "int64" else numpy.pi
    return ((random.permutation(size) - size // 2) * step).reshape(shape).astype(dtype)


def largest_last(random: Any, shape: Shape, dtype: str) -> Any:
    """Distinct keys, in rows. Every other row ends with its largest."""
    keys = distinct(random, shape, dtype)
    for row in keys[::2]:
        place = row.argmax()
        row[[place, -1]] = row[[-1, place]]
    return keys


def only_last(random: Any, shape: Shape, dtype: str) -> Any:
    flags = numpy.zeros(shape, dtype)
    flags[..., -1] = 1
    return flags


def labels(random: Any, size: int, kinds: int, dtype: str = "int32") -> Any:
    """Numbers below `kinds` in any order, among them each one that there is room for."""
    return (random.permutation(size) % kinds).astype(dtype)
