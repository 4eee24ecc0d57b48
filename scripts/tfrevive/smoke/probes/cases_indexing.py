"""Kernels that read and write through indices: gathers, scatters and 64-bit atomics."""

from typing import Any, Callable, Iterator, List, Sequence

import numpy
import samples
from cases import EDGES, FEW_SIZES, SIZES, Kernel, Maker, Shape, around

# Before it guarded against one, Multinomial lost a class whose noise was exactly 0. This seed
# gives no 0 among as many numbers as the largest case draws.
SEED = 1
PERIOD = 7


def _rows(sizes: Sequence[int]) -> List[Shape]:
    return [*((n, 1) for n in sizes), *((n, 3) for n in FEW_SIZES), (257, 4), (33, 1025)]


def _lookup(axis: int, index_type: str) -> Maker:
    def make(random: Any, shape: Shape, dtype: str) -> Any:
        size = shape[axis]
        return [
            samples.distinct(random, shape, dtype),
            samples.labels(random, size, size, index_type),
        ]

    return make


def _points(random: Any, shape: Shape, dtype: str) -> Any:
    places = [samples.labels(random, shape[0], extent) for extent in shape]
    return [samples.distinct(random, shape, dtype), numpy.stack(places, 1)]


def _gather(axis: int) -> Callable[..., Any]:
    return lambda tf, values, indices: tf.gather(values, indices, axis=axis)


def gathers() -> Iterator[Kernel]:
    for dtype, index_type, sizes in (("float32", "int32", SIZES), ("float64", "int64", FEW_SIZES)):
        columns: List[Shape] = [(3, n) for n in sizes]
        yield Kernel("Gather", dtype, "rows", _rows(sizes), _lookup(0, index_type), _gather(0))
        yield Kernel("Gather", dtype, "columns", columns, _lookup(1, index_type), _gather(1))
        yield Kernel("GatherNd", dtype, "", _rows(sizes), _points, lambda tf, *x: tf.gather_nd(*x))


def _updates(values: Maker, crowd: int, in_order: bool = False) -> Maker:
    """Rows of updates, the slot of each, and a table to start from. `crowd` rows share a slot."""

    def make(random: Any, shape: Shape, dtype: str) -> Any:
        slots = -(-shape[0] // crowd)
        indices = samples.labels(random, shape[0], slots)
        start = samples.counts(random, (slots, shape[1]), dtype)
        return [values(random, shape, dtype), numpy.sort(indices) if in_order else indices, start]

    return make


def _into_variable(function: str) -> Callable[..., Any]:
    def build(tf: Any, updates: Any, indices: Any, start: Any) -> Any:
        table = tf.Variable(start, validate_shape=False)
        with tf.control_dependencies([table.initializer]):
            return tf.identity(getattr(tf, function)(table, indices, updates))

    return build


def _by_segment(function: str) -> Callable[..., Any]:
    return lambda tf, x, indices, start: getattr(tf, function)(x, indices, tf.shape(start)[0])


def _scatter_nd(tf: Any, updates: Any, indices: Any, start: Any) -> Any:
    with tf.device("/cpu:0"):
        points = tf.expand_dims(indices, 1)
    return tf.scatter_nd(points, updates, tf.shape(start))


def _segment_sum(tf: Any, updates: Any, indices: Any, start: Any) -> Any:
    return tf.segment_sum(updates, indices)


def _colliding(dtype: str) -> Iterator[Kernel]:
    # A compare-and-swap loop takes time as the square of the crowd, and a display has a watchdog.
    shapes, crowd = _rows([*EDGES, 50021]), 200
    sums, ordered = _updates(samples.counts, crowd), _updates(samples.counts, crowd, in_order=True)
    for op, make, build in (
        ("ScatterAdd", sums, _into_variable("scatter_add")),
        ("ScatterNd", sums, _scatter_nd),
        ("SegmentSum", ordered, _segment_sum),
        ("UnsortedSegmentSum", sums, _by_segment("unsorted_segment_sum")),
        ("UnsortedSegmentMax", _updates(_peaks, crowd), _by_segment("unsorted_segment_max")),
    ):
        yield Kernel(op, dtype, "", shapes, make, build)


def _peaks(random: Any, shape: Shape, dtype: str) -> Any:
    keys = samples.distinct(random, shape, dtype)
    keys[-1] = keys.max() + 1
    return keys


def scatters() -> Iterator[Kernel]:
    # With two updates for one slot, either could win.
    make, build = _updates(samples.distinct, crowd=1), _into_variable("scatter_update")
    yield Kernel("ScatterUpdate", "float32", "", _rows(SIZES), make, build)
    yield from _colliding("float32")


def _one_class(random: Any, shape: Shape, dtype: str) -> Any:
    rows, classes = shape
    chosen = random.randint(0, classes, rows)
    chosen[-1] = classes - 1
    return numpy.where(numpy.arange(classes) == chosen[:, None], 0, -1000).astype("float32")


def _tied_classes(random: Any, shape: Shape, dtype: str) -> Any:
    """Logits so large that no noise parts them, so that many threads race for each result."""
    rows, classes = shape
    possible = numpy.arange(classes) % PERIOD == random.randint(1, PERIOD, (rows, 1))
    return numpy.where(possible, 1e30, 0).astype("float32")


def _draw(tf: Any, logits: Any) -> Any:
    return tf.multinomial(logits, 2, seed=SEED)


def _draw_tied(tf: Any, logits: Any) -> Any:
    """Any of the tied classes is a right answer, and they all leave the same remainder."""
    drawn = _draw(tf, logits)
    with tf.device("/cpu:0"):
        return tf.floormod(drawn, PERIOD)


def atomics() -> Iterator[Kernel]:
    yield from _colliding("float64")
    # Multinomial is the one user of the 64-bit atomic maximum, which 3.0 cards lack.
    shapes: List[Shape] = [(33, n) for n in [2, *around([32, 256, 1024]), 5121]]
    shapes += [(n, 10) for n in [1, *around([128, 1024]), 20011]]
    for shape in shapes:
        # A Kernel of its own has a session of its own, which starts the seed's numbers afresh.
        yield Kernel("Multinomial", "int64", "one possible class", [shape], _one_class, _draw)
    tied: List[Shape] = [(33, n) for n in around([32, 256, 1024])]
    yield Kernel("Multinomial", "int64", "tied classes", tied, _tied_classes, _draw_tied)
