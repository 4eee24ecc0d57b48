"""Makes a CUDA toolkit look as TensorFlow expects, without running NVIDIA's installer."""

from pathlib import Path

from tfrevive.core.elf import SONAME, dynamic_entries
from tfrevive.core.errors import ReviveError
from tfrevive.toolchain.archives import merge_into
from tfrevive.toolchain.makeself import unpack_makeself

_REAL_FOLDERS = {"include": "targets/x86_64-linux/include", "lib64": "targets/x86_64-linux/lib"}
_LIBRARY_FOLDERS = ("lib64", "lib64/stubs", "extras/CUPTI/lib64", "nvvm/lib64")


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
