"""What a wheel or a shared library holds, summed over its binaries."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from tfrevive.wheel.binary import CUDA_LIBRARY, Binary
from tfrevive.wheel.fatbin import GpuCode

FEWEST_TELLING_LOADS = 50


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
        return {name for binary in self.binaries for name in binary.needed}

    @property
    def linked_cuda(self) -> list[str]:
        """CUDA libraries without which it does not load. Later releases open them on first use."""
        return sorted(filter(CUDA_LIBRARY.fullmatch, self.needed))

    @property
    def sycl(self) -> bool:
        return "libComputeCpp.so" in self.needed

    @property
    def cuda(self) -> str | None:
        return self._library_version("TF_CUDA_VERSION", "libcudart.so.")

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
