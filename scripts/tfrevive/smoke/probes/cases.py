"""What a case is: one kernel, given inputs of one shape."""

import zlib
from typing import Any, Callable, Iterable, List, NamedTuple, Sequence, Tuple

import numpy

Shape = Tuple[int, ...]
Maker = Callable[[Any, Shape, str], Any]
"""Makes data from a random generator, a shape and a dtype."""


class Kernel(NamedTuple):
    op: str
    """Part of the name of the op under test. Releases add such parts as V2 and Resource."""
    dtype: str
    variant: str
    shapes: Sequence[Shape]
    """One for each case, all of the same rank."""
    make: Maker
    """Gives an array, or a list of them. Each is fed to a placeholder."""
    build: Callable[..., Any]
    """Takes TensorFlow's first API and the placeholders, and gives a tensor or several."""
    tolerance: float = 0.0
    may_refuse: bool = False
    """Whether a card that works can lack it. An error then counts for nothing."""

    @property
    def title(self) -> str:
        return f"{self.op} {self.dtype}" + (f" ({self.variant})" if self.variant else "")

    def inputs(self, shape: Shape) -> List[Any]:
        """The same in every run, but new for each case, so that stale memory cannot pass."""
        random = numpy.random.RandomState(zlib.crc32(f"{self.title}{shape}".encode()))
        made = self.make(random, shape, self.dtype)
        return [numpy.asarray(array) for array in (made if isinstance(made, list) else [made])]


def around(edges: Iterable[int]) -> List[int]:
    return [edge + step for edge in edges for step in (-1, 0, 1)]


def vectors(sizes: Iterable[int]) -> List[Shape]:
    return [(size,) for size in sizes]


# A tile is a block's threads times each thread's items, and both depend on the architecture:
# selection has 128 x 10 on 3.5 and 128 x 7 on 3.0. So every multiple of 128 is tried, up to two
# such tiles, and then sizes of several tiles.
EDGES = around([32, 64, *range(128, 2561, 128), 3 * 896, 3 * 1280, 4096, 5120, 7 * 1280])
SIZES = [2, *EDGES, 100003]
# For a kernel that differs from a fully tried one only in its type or an option.
FEW_SIZES = [*around([32, 256, 896, 1024, 1280, 4096]), 20011]
