"""What a wheel or a shared library holds, binary by binary and summed."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from packaging.version import Version

from tfrevive.core.elf import NEEDED, RPATH, RUNPATH, ByteReader, Elf
from tfrevive.package.fatbin import GpuCode, read_fatbin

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
    "bridge": b"\0tf_revive_bridge\0",
    "abi-0": b"\0_ZNSs",
    "abi-1": b"\0_ZNSt7__cxx1112basic_string",
}
# One instruction, a load of a double, as it is encoded with and without AVX.
_VMOVSD, _MOVSD = b"\xc5\xfb\x10", b"\xf2\x0f\x10"

FEWEST_TELLING_LOADS = 50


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


def read_binary(name: str, source: ByteReader) -> Binary:
    file = Elf(source)
    needed = file.dynamic(NEEDED)
    search = file.dynamic(RPATH) + file.dynamic(RUNPATH)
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


@dataclass(frozen=True)
class WheelName:
    distribution: str
    version: Version
    tag: str

    @property
    def file(self) -> str:
        return f"{self.distribution}-{self.version}-{self.tag}.whl"

    @property
    def python(self) -> str | None:
        """The one Python that can load it, such as 3.8, or None if any can."""
        match = re.match(r"cp(\d)(\d+)-(?!abi3)", self.tag)
        return f"{match[1]}.{match[2]}" if match else None


@dataclass(frozen=True)
class Contents:
    path: Path
    binaries: Sequence[Binary]
    wheel: WheelName | None = None
    cuda_config: str = ""
    """The text of TensorFlow's cuda_config.h, which wheels have from 1.5."""
    whole: bool = True
    """False for the outputs of a single label, which need hold no code for the device."""
    least_cudnn: Version | None = None
    """The oldest cuDNN that its package's own metadata allows."""
    ptx_compiler: str | None = None
    """For a retargeted wheel, the driver whose compiler made its cubins."""

    @cached_property
    def code(self) -> GpuCode:
        return GpuCode(sum((binary.code.containers for binary in self.binaries), Counter()))

    @cached_property
    def markers(self) -> set[str]:
        return {marker for binary in self.binaries for marker in binary.markers}

    @cached_property
    def needed(self) -> set[str]:
        own = (binary for binary in self.binaries if binary not in self.bridge)
        return {name for binary in own for name in binary.needed}

    @cached_property
    def bridge(self) -> list[Binary]:
        """In a retargeted wheel for CUDA 11: its libraries that stand for those of CUDA 11."""
        return [binary for binary in self.binaries if "bridge" in binary.markers]

    @property
    def linked_cuda(self) -> list[str]:
        """CUDA libraries without which it does not load. Later releases open them on first use."""
        return sorted(filter(CUDA_LIBRARY.fullmatch, self.needed))

    @property
    def sycl(self) -> bool:
        return "libComputeCpp.so" in self.needed

    @property
    def cuda(self) -> str | None:
        """The release that it runs with, which across a bridge is not the one it was built with."""
        below = (name.partition("libcudart.so.")[2] for b in self.bridge for name in b.needed)
        return max(below, default="") or self._library_version("TF_CUDA_VERSION", "libcudart.so.")

    @property
    def cudnn(self) -> str | None:
        return self._library_version("TF_CUDNN_VERSION", "libcudnn.so.")

    @property
    def xla(self) -> bool:
        return "xla" in self.markers

    @property
    def gate(self) -> str | None:
        return min((text for binary in self.binaries for text in binary.gate), default=None)

    @property
    def cxx11_abi(self) -> int | None:
        telling = ("tensorflow-abi-1", "tensorflow-abi-0", "abi-1", "abi-0")
        return next((int(marker[-1]) for marker in telling if marker in self.markers), None)

    @property
    def avx(self) -> bool | None:
        """By majority, since even a plain build has a few routines that choose AVX at run time."""
        avx = sum(binary.avx_loads for binary in self.binaries)
        sse = sum(binary.sse_loads for binary in self.binaries)
        return avx > sse if avx + sse >= FEWEST_TELLING_LOADS else None

    def newest(self, family: str) -> str | None:
        """The newest symbol version needed of GLIBC, GLIBCXX or CXXABI."""
        names = {name for binary in self.binaries for name in binary.symbol_versions}
        matches = (re.fullmatch(rf"{family}_(\d{{1,4}}(\.\d{{1,4}})+)", name) for name in names)
        return max((match[1] for match in matches if match), key=Version, default=None)

    def _library_version(self, macro: str, soname: str) -> str | None:
        number = r"(\d{1,3}(?:\.\d{1,3})?)"
        stated = re.search(rf'#define {macro} "{number}', self.cuda_config)
        found = stated or re.search(re.escape(soname) + number, " ".join(self.linked_cuda))
        return found[1] if found else None
