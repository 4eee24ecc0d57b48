"""Arguments that TensorFlow's own kernels can be launched with, chosen by their mangled names.

Eigen's kernels are not here: they take whole expressions, in a layout that only C++ knows.
"""

import math
import random
import re
import struct

from tests.integration.card.driver import Launch, Memory

ROWS, COLUMNS = 37, 19
SIZE = ROWS * COLUMNS
WIDEST_BYTES = 16
_TYPE = r"(?P<type>[a-z]|N5Eigen4halfE|St7complexI[fd]E|6float[24]|7double2)"
_INDEX = r"(?P<index>[ix])"
# Any run of these is an odd integer, and a finite number in each floating-point type.
_TAME = bytes(0x3B + 2 * (byte % 6) for byte in range(256))
_BOOLEAN = bytes(byte % 2 for byte in range(256))
_RECIPES = {}


def ints(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def longs(*numbers):
    return struct.pack(f"<{len(numbers)}q", *numbers)


class Kernel:
    """What a recipe knows: the parts of the name, and a source of seeded data."""

    def __init__(self, match, header):
        self.parts, self.header, self.random = match.groupdict(), header, random.Random(match[0])
        self.index = longs if self.parts.get("index") == "x" else ints

    def number(self, part):
        return int(self.parts[part])

    def data(self, count):
        table = _BOOLEAN if self.parts.get("type") == "b" else _TAME
        return Memory(self.random.randbytes(count * WIDEST_BYTES).translate(table))

    def rows(self):
        """No row comes twice, so the order of atomic sums cannot matter."""
        return Memory(self.index(*self.random.sample(range(2 * ROWS), ROWS)))

    def places(self):
        """Distinct coordinates in a tensor of the kernel's rank, its shape and its strides."""
        shape = [2 * ROWS, *[2] * 6][: self.number("rank")]
        firsts = self.random.sample(range(2 * ROWS), ROWS)
        places = [[first, *map(self.random.randrange, shape[1:])] for first in firsts]
        strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
        flat = [number for place in places for number in place[: len(shape)]]
        return Memory(self.index(*flat)), shape, strides


def launch_for(name, header):
    """`header` is the PTX from the kernel's name to its body. None if there is no recipe."""
    for pattern, make in _RECIPES.items():
        if match := pattern.search(name):
            launch = make(Kernel(match, header))
            given = [8 if isinstance(it, Memory) else len(it) for it in launch.arguments]
            assert given == _parameter_sizes(header), f"{name} takes other parameters"
            return launch
    return None


def _parameter_sizes(header):
    found = re.findall(r"\.param (?:\.align \d+ )?\.[a-z](\d+) \w+(?:\[(\d+)\])?", header)
    return [int(bits) // 8 * int(count or 1) for bits, count in found]


def recipe(pattern):
    return lambda make: _RECIPES.setdefault(re.compile(pattern), make)


@recipe(rf"Tensor3UsingTilesI{_TYPE}Li(?P<threads>\d+)ELi(?P<high>\d+)ELi(?P<wide>\d+)E")
def tiled_transpose(k):
    """Whole tiles, and parts of tiles on both edges."""
    rows, columns = 2 * k.number("high") + 1, k.number("wide") + 1
    size = 2 * rows * columns
    arguments = [k.data(size), ints(2, rows, columns), k.data(size)]
    return Launch(arguments, 2 * 3 * 2, (k.number("threads"), 1, 1))


@recipe(rf"ShuffleInTensor3SimpleI{_TYPE}")
def transpose(k):
    return Launch([ints(3 * SIZE), k.data(3 * SIZE), ints(3, ROWS, COLUMNS), k.data(3 * SIZE)])


@recipe(rf"\dGatherOpKernelI{_TYPE}{_INDEX}Lb[01]E(?P<batched>Lb[01]E)?E")
def gather(k):
    sizes = [1] * bool(k.parts["batched"]) + [2 * ROWS, ROWS, COLUMNS, SIZE]
    return Launch([k.data(2 * SIZE), k.rows(), k.data(SIZE), *map(longs, sizes)])


@recipe(rf"GatherSliceOpKernelI{_TYPE}{_INDEX}Li(?P<rank>[1-7])E")
def gather_nd(k):
    places, shape, strides = k.places()
    tensors = [k.data(math.prod(shape) * COLUMNS), places, k.data(SIZE)]
    layout = [longs(*(it * COLUMNS for it in strides)), longs(*shape)]
    return Launch([*tensors, *layout, *map(longs, (len(shape), COLUMNS, SIZE))])


@recipe(rf"ScatterNdOpKernelI{_TYPE}{_INDEX}L\w+UpdateOpE\dELi(?P<rank>[1-7])E")
def scatter_nd(k):
    places, shape, strides = k.places()
    tensors = [places, k.data(SIZE), k.data(math.prod(shape) * COLUMNS)]
    return Launch([*tensors, longs(*shape), longs(*strides), longs(ROWS), k.index(COLUMNS)])


@recipe(rf"Scatter(?P<scalar>Scalar)?OpCustomKernelI{_TYPE}{_INDEX}")
def scatter(k):
    sizes = (2 * ROWS, ROWS, SIZE) if k.parts["scalar"] else (2 * ROWS, SIZE, ROWS)
    return Launch([k.data(2 * SIZE), k.data(SIZE), k.rows(), *map(k.index, sizes)])


@recipe(rf"UnsortedSegmentCustomKernelI{_TYPE}{_INDEX}")
def segments(k):
    sizes = map(longs, (ROWS, COLUMNS, 2 * ROWS))
    return Launch([*sizes, k.rows(), k.data(SIZE), k.data(2 * SIZE)])


@recipe(rf"DoInplaceOpKernelI{_TYPE}")
def in_place(k):
    sizes = map(longs, (2 * ROWS, COLUMNS, ROWS))
    return Launch([ints(SIZE), *sizes, k.data(SIZE), k.rows(), k.data(2 * SIZE)])


@recipe(rf"Bias(?P<layout>NHWC|NCHW)KernelI{_TYPE}")
def bias(k):
    sizes = [ROWS] if k.parts["layout"] == "NHWC" else [ROWS, COLUMNS]
    return Launch([ints(SIZE), k.data(SIZE), k.data(ROWS), k.data(SIZE), *map(ints, sizes)])


@recipe(rf"ClipCustomKernelI{_TYPE}")
def clip(k):
    return Launch([ints(SIZE), *(k.data(SIZE) for _ in range(4))])


@recipe(rf"PopulationCountKernelI{_TYPE}")
def population_count(k):
    return Launch([ints(SIZE), k.data(SIZE), k.data(SIZE)])


@recipe(rf"MatrixBandPartKernelI{_TYPE}")
def band_part(k):
    return Launch([*map(ints, (SIZE, 1, ROWS, COLUMNS, 3, 5)), k.data(SIZE), k.data(SIZE)])


@recipe(rf"(?:Upper|Lower)BoundKernelI{_TYPE}")
def search_sorted(k):
    """A search gives the same answer twice even if its list is not sorted."""
    return Launch([k.data(2 * ROWS), *map(ints, (1, 2 * ROWS, SIZE)), k.data(SIZE), k.data(SIZE)])


@recipe(rf"TopKKernelI{_TYPE}")
def top_k(k):
    arguments = [k.data(3 * SIZE), ints(SIZE), ints(5), b"\1", k.data(3 * 5), k.data(3 * 5)]
    return Launch(arguments, 3, (32, 1, 1), (32 + 1) * 5 * WIDEST_BYTES)


# Only those that read and write through plain pointers to numbers.
@recipe(
    r"DeviceReduceSingleTileKernelINS_18DeviceReducePolicyI[^b]\w+Policy600EPK?\w{1,3}?"
    r"(?:P[a-z]|PS\w?_|S\w?_)i"
)
def reduction(k):
    # A longer product would leave the range of its type.
    count = ROWS if "Prod" in k.header else 10 * SIZE
    threads = int(re.search(r"\.maxntid (\d+)", k.header)[1])
    first = _TAME[:1] * _parameter_sizes(k.header)[-1]
    return Launch([k.data(count), k.data(1), ints(count), b"\0", first], 1, (threads, 1, 1))


def _depthwise(k, rows):
    """Two images of 8 columns and 16 channels, and a padded 3 by 3 filter."""
    size = 2 * rows * 8 * 16
    shape = ints(2, rows, 8, 16, 3, 3, 1, 1, 1, 1, rows, 8, 16)
    return [shape, k.data(size), k.data(3 * 3 * 16), k.data(size)], size


@recipe(rf"DepthwiseConv2d(?:BackpropInput)?GPUKernel(?:NHWC|NCHW)I{_TYPE}")
def depthwise(k):
    arguments, size = _depthwise(k, 7)
    return Launch([*arguments, ints(size)])


@recipe(
    rf"DepthwiseConv2dGPUKernel(?P<layout>NHWC|NCHW)SmallI{_TYPE}\w+?"
    r"Li(?P<depth>\d+)ELb(?P<even>[01])E"
)
def small_depthwise(k):
    arguments, _ = _depthwise(k, 7 + k.number("even"))
    depth = k.number("depth")
    threads = (depth, 8, 4) if k.parts["layout"] == "NHWC" else (8, 4, depth)
    return Launch(arguments, 3, threads, 16 << 10)


@recipe(r"MultinomialKernelI[ix]E")
def multinomial(k):
    """About half of the classes tie for the best score, and compete for their sample's slot."""
    scores = [k.random.randrange(1, 3) for _ in range(ROWS * SIZE)]
    tensors = [struct.pack(f"<{len(it)}f", *it) for it in (scores, [2] * ROWS)]
    sizes = map(ints, (len(scores), SIZE, ROWS))
    return Launch([*sizes, *map(Memory, tensors), Memory(bytes(8 * ROWS))], 64)
