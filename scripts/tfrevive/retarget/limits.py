"""Shows that a new cubin can stand in for its original, on a card of capability 3.0.

The host code is unchanged, and so are the blocks that it launches. Each of those launches works on
3.0 if the kernel has the same parameters and bounds, takes no more shared memory, and has few
enough registers for the largest block that any card allows.
"""

from collections.abc import Iterator

from tfrevive.retarget.cubin import Cubin, Kernel
from tfrevive.retarget.ptx import NEW

# At 63, which a card rounds up to 64, a block of 1,024 threads just fits its 65,536 registers.
MOST_REGISTERS = 63
MOST_SHARED_BYTES = 48 << 10
MOST_STACK_BYTES = 512 << 10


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
    # The driver cannot size the stack of a kernel that recurses, as Eigen's sums do. With larger
    # frames it would overflow at a size that the original can take.
    if any(size > original.frames.get(name, 0) for name, size in new.frames.items()):
        yield "recurses with larger stack frames"
