"""Reads a cubin, and shows that a new one can stand in for its original on a 3.0 card.

The host code is unchanged, and so are the blocks that it launches. Each of those launches works on
3.0 if the kernel has the same parameters and bounds, takes no more shared memory, and has few
enough registers for the largest block that any card allows.
"""

import math
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tfrevive.core.elf import Elf, InMemory, Section
from tfrevive.retarget.ptx import NEW

_VARIABLE, _IS_KERNEL = 1, 0x10
# Attributes, as cuobjdump --dump-elf shows them. Only those of format 4 have a length.
_SIZED = 4
_LAUNCH_BOUND, _REQUIRED_BLOCK, _PARAMETER = 0x05, 0x10, 0x17
_FRAME, _STACK, _REGISTERS = 0x11, 0x12, 0x2F
_UNBOUNDED = 0xFFFFFFFF

# At 63, which a card rounds up to 64, a block of 1,024 threads just fits its 65,536 registers.
MOST_REGISTERS = 63
MOST_SHARED_BYTES = 48 << 10
MOST_STACK_BYTES = 512 << 10
USUAL_STACK_BYTES, _SMALLEST_FRAME = 1024, 8


@dataclass(frozen=True, kw_only=True)
class Kernel:
    registers: int | None
    """The cubins of CUDA 10.0 do not state it here."""
    shared_bytes: int
    """Static shared memory, for a block."""
    stack_bytes: int | None
    """Local memory, for a thread. Registers that do not fit go there. None if it recurses."""
    frames: Mapping[str, int]
    """If it recurses: the stack that it takes, and that each function takes for one call."""
    launch_bounds: tuple[bytes, ...]
    parameters: frozenset[bytes]
    """The number and the size of each. The driver puts each where the cubin says."""


@dataclass(frozen=True)
class Cubin:
    architecture: int
    kernels: Mapping[str, Kernel]
    variables: Mapping[str, int]
    """The size of each that the host can look up by name."""


def read_cubin(data: bytes) -> Cubin:
    file = Elf(InMemory(data))
    symbols, blank = file.symbols(), file.blank_sections()
    figures = {
        (kind, symbols[index].name): number
        for kind, value in _attributes(file.section(".nv.info"))
        if kind in (_FRAME, _STACK, _REGISTERS)
        for index, number in [struct.unpack("<II", value)]
    }

    def frames(kernel: str) -> dict[str, int]:
        """Each kernel has its own copy of a function, named $KERNEL$FUNCTION."""
        return {
            name: size
            for (kind, name), size in figures.items()
            if kind == _FRAME and (name == kernel or name.startswith(f"${kernel}$"))
        }

    def kernel(name: str) -> Kernel:
        own = list(_attributes(file.section(f".nv.info.{name}")))
        recurses = figures[_STACK, name] == _UNBOUNDED
        return Kernel(
            registers=figures.get((_REGISTERS, name)),
            shared_bytes=blank.get(f".nv.shared.{name}", 0),
            stack_bytes=None if recurses else figures[_STACK, name],
            frames=frames(name) if recurses else {},
            launch_bounds=tuple(
                attribute for kind, attribute in own if kind in (_LAUNCH_BOUND, _REQUIRED_BLOCK)
            ),
            parameters=frozenset(
                # Its place depends on the architecture, if it must be aligned to 64 bytes or more.
                value[:6] + value[8:]
                for kind, value in own
                if kind == _PARAMETER
            ),
        )

    return Cubin(
        # The lowest byte of the ELF header's flags.
        architecture=data[48],
        kernels={
            symbol.name: kernel(symbol.name) for symbol in symbols if symbol.other & _IS_KERNEL
        },
        variables={
            symbol.name: symbol.size
            for symbol in symbols
            if symbol.kind == _VARIABLE and not symbol.other
        },
    )


def kernel_names(data: bytes) -> list[str]:
    return [symbol.name for symbol in Elf(InMemory(data)).symbols() if symbol.other & _IS_KERNEL]


def _attributes(section: Section) -> Iterator[tuple[int, bytes]]:
    data, position = section.read(0, section.size), 0
    while position < len(data):
        form, kind, length = struct.unpack_from("<BBH", data, position)
        end = position + 4 + (length if form == _SIZED else 0)
        yield kind, data[position + 4 : end]
        position = end


def differences(new: Cubin, original: Cubin) -> Iterator[str]:
    if new.architecture != NEW:
        yield f"it is code for sm_{new.architecture}"
    for name, size in original.variables.items():
        if new.variables.get(name) != size:
            yield f"the variable {name} is missing, or has another size"
    for name, kernel in original.kernels.items():
        faults = _faults(new.kernels[name], kernel) if name in new.kernels else ["is missing"]
        yield from (f"the kernel {name} {fault}" for fault in faults)


def _faults(new: Kernel, original: Kernel) -> Iterator[str]:
    if new.parameters != original.parameters:
        yield "takes other parameters"
    if new.launch_bounds != original.launch_bounds:
        yield "has other launch bounds"
    if new.registers is None or new.registers > MOST_REGISTERS:
        yield f"uses {new.registers} registers"
    # A caller adds its dynamic shared memory to this.
    if new.shared_bytes > min(original.shared_bytes, MOST_SHARED_BYTES):
        yield f"uses {new.shared_bytes} bytes of shared memory"
    if (new.stack_bytes or 0) > MOST_STACK_BYTES:
        yield f"uses {new.stack_bytes} bytes of local memory"


def deeper_stacks(new: Cubin, original: Cubin) -> dict[str, int]:
    """For each kernel that recurses with larger frames, the stack with which it goes as deep.

    The driver cannot size the stack of a kernel that recurses, as Eigen's sums do. With the usual
    one, such a kernel would overflow at a size that the original can take.
    """
    stacks = {}
    for name in original.kernels.keys() & new.kernels.keys():
        before = original.kernels[name].frames
        factors = [
            math.ceil(size / max(before.get(function, 0), _SMALLEST_FRAME))
            for function, size in new.kernels[name].frames.items()
            if size > before.get(function, 0)
        ]
        if factors:
            stacks[name] = max(factors) * USUAL_STACK_BYTES
    return stacks
