"""Gathers the CUDA toolkit that Debian and Ubuntu scatter over /usr into NVIDIA's layout."""

import re
import shutil
from pathlib import Path

from tfrevive.plan.own_tools import DEBIAN_TOOLKIT

_PROGRAMS = (
    "bin2c",
    "cudafe++",
    "cuobjdump",
    "fatbinary",
    "nvdisasm",
    "nvlink",
    "nvprune",
    "ptxas",
)
# TensorFlow copies the whole include folder, so the system's other headers must stay out of it.
_HEADERS = re.compile(
    r"cu(?!dnn|ps|rl|rs|rr)|nv|npp|crt$|thrust$|generated_|fat[bB]inary|cooperative_groups|sm_\d"
    r"|(device|driver|host|surface|texture|vector)_|builtin_types|channel_descriptor|mma\.h"
    r"|common_functions|library_types|math_(constants|functions)"
)
_LIBRARIES = re.compile(r"lib(cu(blas|dart|dadevrt|fft|libos|pti|rand|solver|sparse)|nvrtc|nvvm)")
# Debian's own profile has absolute paths, and picks a compiler of its own.
_PROFILE = """\
TOP = $(_HERE_)/..
NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice
PATH += $(TOP)/nvvm/bin:$(_HERE_):
INCLUDES += "-I$(TOP)/include" $(_SPACE_)
LIBRARIES =+ $(_SPACE_) "-L$(TOP)/lib64"
"""


def gather_toolkit(root: Path, toolkit: Path) -> None:
    """Programs and headers are copied. The libraries, which are gigabytes, are linked."""
    private, libraries = root / DEBIAN_TOOLKIT, root / "lib/x86_64-linux-gnu"
    copies = {
        "bin": [private / "bin/nvcc", private / "bin/crt", *(root / "bin" / n for n in _PROGRAMS)],
        "nvvm/bin": [private / "bin/cicc"],
        "nvvm": [private / "libdevice"],
        "include": [path for path in root.glob("include/*") if _HEADERS.match(path.name)],
    }
    for place, paths in copies.items():
        (toolkit / place).mkdir(parents=True, exist_ok=True)
        for path in paths:
            if path.is_dir():
                shutil.copytree(path, toolkit / place / path.name, ignore_dangling_symlinks=True)
            elif path.exists():
                shutil.copy2(path, toolkit / place)
    (toolkit / "bin/nvcc.profile").write_text(_PROFILE)
    (toolkit / "lib64/stubs").mkdir(parents=True)
    wanted = [path for path in libraries.glob("lib*") if _LIBRARIES.match(path.name)]
    for path in [*wanted, *libraries.glob("stubs/lib*")]:
        if path.exists():
            (toolkit / "lib64" / path.relative_to(libraries)).symlink_to(path)
