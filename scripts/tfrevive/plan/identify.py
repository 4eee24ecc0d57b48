"""Asks a user's own tool what it is, so that the rules apply to it as to a pinned one."""

import io
import re
import sys
import zipfile
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from packaging.specifiers import SpecifierSet

from tfrevive.catalog.model import OwnArchive, Scattered, Tool
from tfrevive.core.elf import Damaged, Elf, open_reader
from tfrevive.core.environment import clean_environment
from tfrevive.core.errors import ReviveError
from tfrevive.core.process import run
from tfrevive.plan.layout import library_folder

TIME_LIMIT_SECONDS = 30
_PYTHON = (
    "import sys, sysconfig; print('python %d.%d.%d' % sys.version_info[:3]);"
    " print('headers ' + sysconfig.get_path('include'));"
    " import numpy; print('numpy ' + numpy.__version__)"
)
_CUDART = "import ctypes, sys; print('cudart', ctypes.CDLL(sys.argv[1]).cudnnGetCudartVersion())"
# How each maker names its downloads.
_ARCHIVE_VERSIONS = {
    "tensorflow": r"^(?:tensorflow[-_])?v?(\d\.\d+\.\d+)",
    "cuda": r"^cuda_(\d+\.\d+)",
    "cudnn": r"(?:-v|x86_64-)(\d+\.\d+(?:\.\d+)?)",
    "computecpp": r"CE-(\d+\.\d+\.\d+)",
}


def identified(tool: Tool) -> Tool:
    path = tool.own_path or Path()
    if isinstance(tool.source, OwnArchive):
        cuda = _first(r"(?:^cudnn-|_cuda)(\d+(?:\.\d+)?)", path.name)
        version = _first(_ARCHIVE_VERSIONS.get(tool.kind, "(?!)"), path.name)
        return _for_cuda(replace(tool, found_version=version), cuda)
    match tool.kind:
        case "gcc":
            return _compiler(tool, path)
        case "python":
            text = _ask(path, "-B", "-c", _PYTHON)
            version, numpy = (_first(rf"^{n} (\d+\.\d+\.\d+)", text) for n in ("python", "numpy"))
            headers = Path(folder) if (folder := _first(r"^headers (.+)", text)) else None
            return replace(tool, found_version=version, found_numpy=numpy, found_headers=headers)
        case "bazel":
            return replace(tool, found_version=bazel_version(path))
        case "cuda":
            private = "lib/nvidia-cuda-toolkit" if isinstance(tool.source, Scattered) else ""
            text = _ask(path / private / "bin/nvcc", "--version")
            return replace(tool, found_version=_first(r"V(\d+\.\d+\.\d+)", text))
        case "cudnn":
            return _cudnn(tool, path)
        case "computecpp":
            text = _ask(path / "bin/computecpp_info", "--dump-version")
            return replace(tool, found_version=_first(r"^\w+ (\d+\.\d+\.\d+)", text))
        case "tensorflow":
            return replace(tool, found_version=tensorflow_version(path))
    return tool


def tensorflow_version(tree: Path) -> str | None:
    text = _text(tree / "tensorflow/core/public/version.h")
    return _defined(text, "TF_MAJOR_VERSION", "TF_MINOR_VERSION", "TF_PATCH_VERSION")


def bazel_version(program: Path) -> str | None:
    """Read from the zip archive that Bazel is, since old releases have no --version."""
    try:
        with zipfile.ZipFile(program) as archive:
            if "build-label.txt" in archive.namelist():
                return _first(r"^(\d+\.\d+\.\d+)", archive.read("build-label.txt").decode())
            with zipfile.ZipFile(io.BytesIO(archive.read("A-server.jar"))) as server:
                text = server.read("build-data.properties").decode()
    except (zipfile.BadZipFile, KeyError):
        return None
    return _first(r"^build\.label=(\d+\.\d+\.\d+)", text)


def library_abi(library: Path) -> bool | None:
    """Whether its interface has the std::string of GCC 5 and later. None if it has no string."""
    try:
        with open_reader(library) as source:
            names = b"".join(Elf(source).section(".dynstr").windows())
    except (OSError, Damaged):
        return None
    if b"__cxx11" in names or b"B5cxx11" in names:
        return True
    # Ss is the mangled name of the old std::string.
    return False if re.search(rb"\0_Z(NK?Ss|\w*RKSs)", names) else None


def _compiler(tool: Tool, path: Path) -> Tool:
    text = _ask(path, "-dM", "-E", "-xc++", "-include", "cstddef", "/dev/null")
    if "__clang__" in text:
        return replace(tool, apple="__apple_build_version__" in text)
    version = _defined(text, "__GNUC__", "__GNUC_MINOR__", "__GNUC_PATCHLEVEL__")
    abi = "#define _GLIBCXX_USE_CXX11_ABI 1" in text if version else None
    return replace(tool, found_version=version, cxx11_abi=abi, apple=False)


def _cudnn(tool: Tool, path: Path) -> Tool:
    text = _text(path / "include/cudnn_version.h") + _text(path / "include/cudnn.h")
    version = _defined(text, "CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL")
    library = library_folder(tool, Path()) / f"libcudnn.so.{(version or '').partition('.')[0]}"
    # Only the library knows which CUDA it was built for. It answers without a driver.
    said = _ask(Path(sys.executable), "-S", "-c", _CUDART, str(library)) if library.exists() else ""
    number = int(_first(r"^cudart (\d+)", said) or 0)
    cuda = f"{number // 1000}.{number % 1000 // 10}" if number else None
    return _for_cuda(replace(tool, found_version=version), cuda)


def _for_cuda(tool: Tool, cuda: str | None) -> Tool:
    if not cuda or tool.kind != "cudnn":
        return tool
    # From CUDA 11, one build of cuDNN serves a whole major release.
    major = int(cuda.partition(".")[0])
    return replace(tool, accepts={"cuda": SpecifierSet(f"=={major if major >= 11 else cuda}.*")})


def _ask(program: Path, *arguments: str) -> str:
    if not program.is_file():
        return ""
    try:
        return _answer(program, program.stat().st_mtime_ns, arguments)
    except ReviveError:
        # Whichever step needs to run it will say why it cannot.
        return ""


@lru_cache
def _answer(program: Path, _changed: int, arguments: tuple[str, ...]) -> str:
    argv = [str(program), *arguments]
    return run(argv, env=clean_environment(), timeout=TIME_LIMIT_SECONDS, keep=None).output


def _defined(text: str, *macros: str) -> str | None:
    numbers = [_first(rf"^#define {macro}\s+(\d+)", text) or "" for macro in macros]
    return ".".join(numbers) if all(numbers) else None


def _first(pattern: str, text: str) -> str | None:
    match = re.search(pattern, text, re.MULTILINE)
    return match[1] if match else None


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace") if file.is_file() else ""
