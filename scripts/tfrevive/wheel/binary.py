"""What one shared library says about how it was built."""

import re
from dataclasses import dataclass
from itertools import islice

from tfrevive.core import elf
from tfrevive.wheel.fatbin import GpuCode, read_fatbin

CUDA_LIBRARY = re.compile(
    r"lib(cuda|cudart|cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse)\.so[.\d]*"
)
_CUDA_SYMBOL = re.compile(
    r"(cu[A-Z]|(__)?cuda[A-Z]|cu(blas|dnn|fft|rand|solver|sparse))\w+", re.ASCII
)
GATE_MESSAGE = b"The minimum required Cuda capability is"
_GATE_REACH = 4096
_CODE_WINDOWS = 12
# Plain "xla" and "cxx11" are no use: both occur in builds that have neither.
_MARKERS = {
    "xla": b"XlaGpuDeviceFactory",
    "tensorflow-abi-0": b"CheckOpMessageBuilder9NewStringEv",
    "tensorflow-abi-1": b"CheckOpMessageBuilder9NewStringB5cxx11Ev",
    "abi-0": b"\0_ZNSs",
    "abi-1": b"\0_ZNSt7__cxx1112basic_string",
}
# One instruction, a load of a double, as it is encoded with and without AVX.
_VMOVSD, _MOVSD = b"\xc5\xfb\x10", b"\xf2\x0f\x10"


@dataclass(frozen=True, kw_only=True)
class Binary:
    name: str
    machine: int
    code: GpuCode
    needed: list[str]
    search_paths: list[str]
    symbol_versions: set[str]
    cuda_symbols: set[str]
    """The CUDA functions that must be found when the library loads."""
    markers: set[str]
    gate: set[str]
    """Capability-like strings near the message that turns a card away."""
    avx_loads: int
    sse_loads: int


def read_binary(name: str, source: elf.ByteReader) -> Binary:
    file = elf.Elf(source)
    needed = file.dynamic(elf.NEEDED)
    search = file.dynamic(elf.RPATH) + file.dynamic(elf.RUNPATH)
    imports = file.imported_symbols() if any(map(CUDA_LIBRARY.fullmatch, needed)) else set()
    markers: set[str] = set()
    gate: set[str] = set()
    for section in (".dynstr", ".rodata"):
        for window in file.section(section).windows(overlap=3 * _GATE_REACH):
            markers.update(key for key, text in _MARKERS.items() if text in window)
            if (at := window.find(GATE_MESSAGE)) >= 0:
                near = window[max(at - _GATE_REACH, 0) : at + _GATE_REACH]
                gate.update(map(bytes.decode, re.findall(rb"(?<=\0)[1-9]\.\d(?=\0)", near)))
    avx = sse = 0
    for window in islice(file.section(".text").windows(), _CODE_WINDOWS):
        avx, sse = avx + window.count(_VMOVSD), sse + window.count(_MOVSD)
    return Binary(
        name=name,
        machine=file.machine,
        code=read_fatbin(file.section(".nv_fatbin")),
        needed=needed,
        search_paths=[entry for path in search for entry in path.split(":")],
        symbol_versions=file.needed_versions(),
        cuda_symbols=set(filter(_CUDA_SYMBOL.fullmatch, imports)),
        markers=markers,
        gate=gate,
        avx_loads=avx,
        sse_loads=sse,
    )
