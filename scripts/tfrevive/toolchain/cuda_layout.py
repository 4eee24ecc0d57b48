"""Lays out a CUDA toolkit as TensorFlow expects: from NVIDIA's runfile, or from Debian's /usr."""

import re
import shutil
from pathlib import Path

from tfrevive.core.elf import SONAME, dynamic_entries
from tfrevive.core.errors import ReviveError
from tfrevive.plan.own_tools import DEBIAN_TOOLKIT
from tfrevive.toolchain.archives import merge_into, unpack_makeself

_REAL_FOLDERS = {"include": "targets/x86_64-linux/include", "lib64": "targets/x86_64-linux/lib"}
_LIBRARY_FOLDERS = ("lib64", "lib64/stubs", "extras/CUPTI/lib64", "nvvm/lib64")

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


def unpack_runfile(runfile: Path, destination: Path, scratch: Path) -> None:
    """Take the toolkit out of a runfile of CUDA 9 to 11, which is a makeself archive."""
    payload = unpack_makeself(runfile, scratch / "payload")
    builds = payload / "builds"
    if inner := next(payload.glob("run_files/cuda-linux*.run"), None):
        unpack_makeself(inner, destination)
        extras = []
    elif (builds / "cuda-toolkit").is_dir():
        (builds / "cuda-toolkit").rename(destination)
        extras = [builds / "cublas"]
    elif (builds / "cuda_nvcc").is_dir():
        (builds / "cuda_nvcc").rename(destination)
        extras = sorted([*builds.glob("cuda_*"), *builds.glob("lib*")])
    else:
        raise ReviveError(
            f"{runfile.name} is not laid out like a runfile of CUDA 9, 10 or 11.",
            "Install that toolkit yourself, and pass its folder: --set cuda=/path/to/cuda",
        )
    link_folders(destination)
    for component in extras:
        for name in ("bin", "extras", *_REAL_FOLDERS):
            if (component / name).is_dir():
                merge_into(component / name, destination / name)
    finish_toolkit(destination)


def finish_toolkit(toolkit: Path) -> None:
    link_folders(toolkit)
    for name in _LIBRARY_FOLDERS:
        _link_libraries(toolkit / name)
    # TensorFlow copies all of include/ following links, and stops at a broken one.
    for entry in list((toolkit / "include").resolve().rglob("*")):
        if entry.is_symlink() and not entry.exists():
            entry.unlink()


def link_folders(toolkit: Path) -> None:
    """TensorFlow does not look under targets/, and nvcc wants lib64."""
    for name, real in (*_REAL_FOLDERS.items(), ("lib64", "lib")):
        if (toolkit / real).is_dir():
            _link(toolkit / name, real)


def _link_libraries(folder: Path) -> None:
    """Make the libX.so.N and libX.so links that the installer would have made."""
    for library in sorted(folder.glob("lib*.so*")):
        for entry in [] if library.is_symlink() else dynamic_entries(library, SONAME):
            soname = Path(entry).name
            _link(folder / soname, library.name)
            _link(folder / f"{soname.partition('.so')[0]}.so", library.name)


def _link(link: Path, to: str) -> None:
    if not link.exists():
        link.unlink(missing_ok=True)
        link.symlink_to(to)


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
