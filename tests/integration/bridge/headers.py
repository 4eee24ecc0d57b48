"""The interfaces on the two sides of the bridge.

Those of CUDA 11.2 and of cuDNN are NVIDIA's own headers. No registry has the headers of CUDA 10.2,
so one is put together from two things that were generated from them. The types come from the
debugging information of CuPy's build for 10.2, and the functions from TensorFlow's stubs for 10.2.
"""

import re
import sys
import tarfile
import zipfile
from io import BytesIO
from pathlib import Path

from tests.integration.bridge.dwarf import Header, declared_in
from tests.integration.parts import apt, checked, part, pip_download, sh, tensorflow_source
from tests.support.command import call
from tests.support.needs import program
from tfrevive.core.files import fingerprint

HERE = Path(__file__).parent
# The checksums were computed from the files.
CUPY_SHA256 = "19a73ca8f0d69b7502301fa26c6da72e6a6f0d67fb52c7aeb01eeaf56aff747b"
CUDA_11_2_SHA256 = "412b4900e53de43f020a8d0d362f68576f8ac5433d132a3de9d2d303d67f3a96"
CUDNN_8_2_SHA256 = "7cc76d089dd933f38c1218e4ea27e40b677a5b0200514b6b4ae8d12ca013975c"
_FETCH_CUDNN = """
import sys
from pathlib import Path
from tfrevive.catalog.locks import Pin
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.sources import Sources
name, channel = "cudnn-8.2.1.32-h86fa8c9_0.tar.bz2", "conda-forge/linux-64"
pin = Pin(file=name, sha256=sys.argv[2], checksum_from="computed", channel=channel)
fetch([pin], Path(sys.argv[1]), Sources())
"""
_CUPY_MODULES = r".*/(runtime|cublas|cusolver|cusparse|cufft|curand)\.cpython.*\.so"
# TensorFlow uses its stubs of cuFFT 10.0 for every later CUDA.
_STUBS = r".*/tsl/cuda/((cuda_runtime|cublas|cusolver_dense|cusparse|curand)_10_2|cufft_10_0)\.inc"
_STUB = re.compile(
    r"^(?!extern \"C\")([a-z][^;{}()#]*?)\b(\w+)\(((?:[^(){};]|\([^()]*\))*)\)\s*\{", re.M
)
_DECORATION = re.compile(r"\b(extern|__host__|__cudart_builtin__|__CUDA_DEPRECATED|CU[A-Z]*API)\b")
_DEFAULT_VALUE = re.compile(r"__dv\([^()]*\)")


def cuda_10_2():
    """The folder that has cuda_10_2.h."""

    def make(folder):
        types = "\n".join([*_types(folder), (HERE / "read_elsewhere.h").read_text()])
        known = {*re.findall(r"\w+", types), "float", "double", "int64_t", "signed"}
        functions = (text for text, used in _functions() if used <= known)
        start = ["#pragma once", "#include <stddef.h>", "#include <stdint.h>", types]
        (folder / "cuda_10_2.h").write_text("\n".join([*start, *functions, ""]))

    sources = [HERE / name for name in ("headers.py", "dwarf.py", "read_elsewhere.h")]
    return part(f"cuda-10.2-header-{fingerprint([it.read_text() for it in sources])}", make)


def _types(folder):
    options = ("--python-version=310", "--abi=cp310")
    pip_download(folder, "cupy-cuda102==12.3.0", *options, manylinux=[2014])
    (wheel,), header = folder.glob("*.whl"), Header()
    with zipfile.ZipFile(checked(wheel, CUPY_SHA256)) as archive:
        for name in sorted(filter(re.compile(_CUPY_MODULES).fullmatch, archive.namelist())):
            for entry in declared_in(BytesIO(archive.read(name)), "/usr/local/cuda/include"):
                header.add(entry)
    wheel.unlink()
    return header.lines


def _functions():
    """Each declaration, with the names of the types that it uses."""
    with tarfile.open(tensorflow_source(), "r|xz") as archive:
        stubs = (member for member in archive if re.fullmatch(_STUBS, member.name))
        text = "".join(archive.extractfile(member).read().decode() for member in stubs)
    for result, name, parameters in _STUB.findall(re.sub(r"(?s)/\*.*?\*/|//[^\n]*", "", text)):
        parts = [_DECORATION.sub("", result), *_DEFAULT_VALUE.sub("", parameters).split(",")]
        first_words = (re.findall(r"\b(?!const|struct|enum)\w+", it)[:1] for it in parts)
        declaration = f'extern "C" {parts[0]} {name}({",".join(parts[1:])});'
        yield " ".join(declaration.split()), {word for some in first_words for word in some}


def cuda_11_2():
    """The folder of its headers."""

    def make(folder):
        sh(*apt("bullseye"), "download", "nvidia-cuda-dev", cwd=folder)
        (package,) = folder.glob("*.deb")
        script = 'dpkg-deb --fsys-tarfile "$1" | tar -x ./usr/include'
        call(program("sh"), "-c", script, "sh", checked(package, CUDA_11_2_SHA256), cwd=folder)
        package.unlink()

    return part("cuda-headers-11.2", make) / "usr/include"


def cudnn_8_2():
    """The folder of the headers that conda-forge's TensorFlow 2.6.2 was compiled with."""

    def make(folder):
        sh(sys.executable, "-c", _FETCH_CUDNN, folder, CUDNN_8_2_SHA256)
        (package,) = folder.glob("*.tar.bz2")
        sh("tar", "xf", package, "include", cwd=folder)
        package.unlink()

    return part("cudnn-headers-8.2", make) / "include"
