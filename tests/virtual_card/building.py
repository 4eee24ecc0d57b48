"""Compiles the virtual card, once for each version of its source."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from tests.integration.bridge.headers import cuda_10_2
from tests.integration.parts import checked, part, pip_download, sh
from tests.support.command import call
from tests.support.needs import program
from tfrevive.core.files import fingerprint
from tfrevive.machine.resources import usable_cores

SOURCE = Path(__file__).parent
# The checksums were computed from the files.
HEADERS = {
    "cuda_runtime": "92d04069a987e1fbc9213f8376d265df0f7bb42617d44f5eda1f496acea7f2d1",
    "cuda_nvcc": "f8e1e995166c884f2f5bf94975d7abb89175363b8712f7f81cd38d0df1b2cd85",
}
FLAGS = [
    *("-std=c++20", "-O2", "-march=native", "-fPIC", "-Wall", "-Werror"),
    # Integers wrap and floats round just as the PTX says.
    *("-fwrapv", "-frounding-math", "-ffp-contract=off", "-fno-strict-aliasing"),
]
# An old TensorFlow brings an old libstdc++, and has functions with the names of the driver's.
LINK_FLAGS = [
    "-shared",
    "-static-libstdc++",
    "-Wl,-Bsymbolic,--exclude-libs,ALL,-soname,libcuda.so.1",
]


def include_folders():
    def make(folder):
        for name, sha256 in HEADERS.items():
            pip_download(folder, f"nvidia-{name}-cu11==11.8.89", manylinux=[2014])
            (wheel,) = folder.glob("*.whl")
            sh(program("unzip"), "-q", checked(wheel, sha256), "*/include/*", cwd=folder)
            wheel.unlink()

    return [part("cuda-headers-11.8", make) / "nvidia" / name / "include" for name in HEADERS]


def refusals(header):
    """A program that links the driver loads only if every function that it names is there."""
    declared = re.findall(r"\b(cu[A-Z]\w+)\(", header.read_text())
    names = sorted({name + ending for name in declared for ending in ("", "_v2")})
    line = 'extern "C" __attribute__((weak)) int {}() {{ return 801; }}  // Not supported.\n'
    return "".join(map(line.format, names))


@cache
def driver_library():
    sources = sorted(SOURCE.rglob("*.cc"))

    def make(folder):
        compiler, includes = program("g++"), include_folders()
        (folder / "refusals.cc").write_text(refusals(includes[0] / "cuda.h"))
        files = [*sources, folder / "refusals.cc"]
        command = [compiler, *FLAGS, *(f"-isystem{it}" for it in [*includes, cuda_10_2()]), "-c"]
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(lambda file: call(*command, file, cwd=folder), files))
        call(compiler, *LINK_FLAGS, *folder.glob("*.o"), "-o", "libcuda.so.1", cwd=folder)

    version = fingerprint(
        FLAGS, cuda_10_2().name, [it.read_text() for it in [*sources, *sorted(SOURCE.rglob("*.h"))]]
    )
    return part(f"virtual-card-{version}", make) / "libcuda.so.1"
