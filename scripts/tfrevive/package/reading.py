"""Opens a wheel, a library or an installed TensorFlow for inspection. Nothing in it is run."""

import re
import zipfile
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from packaging.version import InvalidVersion, Version

from tfrevive.core.console import size_text
from tfrevive.core.elf import MAGIC, ByteReader, Damaged, open_reader
from tfrevive.core.errors import BadInput
from tfrevive.core.files import listing
from tfrevive.core.zips import open_zip
from tfrevive.package.contents import Binary, Contents, WheelName, read_binary
from tfrevive.package.zip_member import open_member

# For scale: TensorFlow 2.1's wheel unpacks to about three times its 0.4 GB.
LARGEST_CONTENT = 8 * 10**9
LARGEST_RATIO = 100
RATIO_ALLOWANCE = 100 * 10**6
LARGEST_TEXT = 1 << 20

LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|pyd)$")
_TAG = r"[\w.]+-[\w.]+-[\w.]+"
_CUDNN_FLOOR = re.compile(
    r'(?:Requires-Dist: nvidia.cudnn.cu\d+|"cudnn )[^;"\n]{0,40}?[>=]= ?(\d{1,3}(?:\.\d{1,4}){0,3})'
)
# It says how a retargeted wheel was made.
NOTICE = "RETARGETED.txt"
_PTX_COMPILER = re.compile(r"ptxjitcompiler\.so\.(\d{3}(?:\.\d{1,5}){1,2})")
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_AGAIN = "Download or copy it again, and compare its sha256 with the original's."

# The names under which a package supplies TensorFlow.
TENSORFLOWS = ("tensorflow", "tensorflow_gpu", "tensorflow_cpu")
# The end of the version under which the other names are installed.
OTHER_NAME = "+tf.revive"
_TREES = ("tensorflow", "tensorflow_core")
_CONDA_METADATA = ("conda-meta/tensorflow-base-*.json", "info/index.json")


def read_contents(path: Path) -> Contents:
    if not path.is_file():
        cause = f"{path} {'is not a file' if path.exists() else 'does not exist'}."
        raise BadInput(cause, "Give the path of a .whl file, or make one with `invoke build`.")
    with open_reader(path) as source:
        start = source.read(0, 4)
        if start == MAGIC:
            return Contents(path, [_binary(path, path.name, source)])
        if start != b"PK\x03\x04":
            cause = f"{path} is neither a wheel nor a Linux shared library."
            raise BadInput(cause, "Give a .whl or .so file. A failed download is often a web page.")
        try:
            with open_zip(path) as archive:
                members = archive.infolist()
                _check_limits(path, members)
                # zipfile ignores this count, so one wrong length would hide the members after it.
                stated = source.read(source.size - len(archive.comment) - 12, 2)
                if int.from_bytes(stated, "little") not in (len(members), 0xFFFF):
                    raise zipfile.BadZipFile
                # Opening compares each name with its second copy, so none is lost to damage.
                for info in members:
                    archive.open(info).close()
        except (zipfile.BadZipFile, ValueError, RuntimeError, OSError) as error:
            raise BadInput(f"{path} is a truncated or damaged zip archive.", _AGAIN) from error
        name = _wheel_name(path, source, members)
        libraries = [info for info in members if LIBRARY.search(info.filename)]
        # One library is most of a wheel, so a second thread is enough for all the others.
        with ThreadPoolExecutor(2) as pool:
            binaries = list(
                pool.map(lambda i: _binary(path, i.filename, _member(path, source, i)), libraries)
            )
        configs = [info for info in members if info.filename.endswith("/cuda_config.h")]
        config = _member_text(path, source, configs[0]) if configs else ""
        about = (info for info in members if info.filename.endswith(".dist-info/METADATA"))
        floor = least_cudnn("".join(_member_text(path, source, info) for info in about))
        notices = (info for info in members if info.filename.endswith(f".dist-info/{NOTICE}"))
        compiler = compiler_in("".join(_member_text(path, source, info) for info in notices))
        return Contents(path, binaries, name, config, least_cudnn=floor, ptx_compiler=compiler)


def compiler_in(notice: str) -> str | None:
    found = _PTX_COMPILER.search(notice)
    return found[1] if found else None


def least_cudnn(metadata: str) -> Version | None:
    """From a wheel's METADATA, or from the JSON that describes a conda package."""
    found = _CUDNN_FLOOR.search(metadata)
    return Version(found[1]) if found else None


def _check_limits(path: Path, members: list[zipfile.ZipInfo]) -> None:
    total = sum(info.file_size for info in members)
    limit = min(LARGEST_CONTENT, RATIO_ALLOWANCE + LARGEST_RATIO * path.stat().st_size)
    cure = "No TensorFlow wheel comes near that. Do not install this file."
    if total > limit:
        cause = f"{path} unpacks to {size_text(total)}, past the limit of {size_text(limit)}."
        raise BadInput(cause, cure)


def _wheel_name(path: Path, source: ByteReader, members: list[zipfile.ZipInfo]) -> WheelName:
    for info in members:
        if folder := re.fullmatch(r"([\w.]+)-([\w.+!]+)\.dist-info/WHEEL", info.filename):
            # pip goes by the file name, and some official wheels state another tag inside.
            # Browsers add " (1)" to the name.
            tag = re.fullmatch(rf"[^-]+-[^-]+(?:-\d[^-]*)?-({_TAG}) ?(\(\d+\))?\.whl", path.name)
            tag = tag or re.search(
                rf"^Tag: ({_TAG})", _member_text(path, source, info), re.MULTILINE
            )
            try:
                return WheelName(folder[1], Version(folder[2]), tag[1] if tag else "py3-none-any")
            except InvalidVersion:
                break
    cause = f"{path} is a zip archive but not a wheel: it has no NAME-VERSION.dist-info/WHEEL."
    raise BadInput(cause, "If a wheel is inside it, unzip it first.")


def _member(path: Path, source: ByteReader, info: zipfile.ZipInfo) -> ByteReader:
    try:
        return open_member(source, info)
    except Damaged as error:
        raise BadInput(f"{path}: {info.filename} is damaged: {error}.", _AGAIN) from error


def _member_text(path: Path, source: ByteReader, info: zipfile.ZipInfo) -> str:
    member = _member(path, source, info)
    return member.read(0, min(member.size, LARGEST_TEXT)).decode(errors="replace")


def _binary(path: Path, name: str, source: ByteReader) -> Binary:
    where = path if name == path.name else f"{path}: {name}"
    start = source.read(0, min(source.size, 4))
    if start in _MACH_O or start.startswith(b"MZ"):
        raise BadInput(f"{where} is for macOS or Windows.", "Only Linux binaries can be checked.")
    try:
        return read_binary(name, source)
    except Damaged as error:
        raise BadInput(f"{where} is damaged: {error}.", _AGAIN) from error


def package_folders(prefix: Path) -> list[Path]:
    """Its site-packages. conda has several names for the one folder."""
    return sorted({path.resolve() for path in prefix.glob("lib/python*/site-packages")})


def read_installed(path: Path, folders: Iterable[Path]) -> Contents:
    """The TensorFlow in the first of the package folders that has one. It is called `path`."""
    for packages in folders:
        for about in (info for n in TENSORFLOWS for info in packages.glob(f"{n}-*.dist-info")):
            trees = [tree for tree in (packages / name for name in _TREES) if tree.is_dir()]
            if about.stem.endswith(OTHER_NAME) or not trees:
                continue
            files = [tree / name for tree in trees for name in sorted(listing(tree))]
            return installed_contents(path, about, files)
    cure = "Give a wheel, a conda package of TensorFlow, or an environment that has TensorFlow."
    raise BadInput(f"{path} holds no TensorFlow.", cure)


def installed_contents(path: Path, about: Path, files: Collection[Path]) -> Contents:
    """`about` is the package's .dist-info."""
    libraries = (read_contents(file) for file in files if LIBRARY.search(file.name))
    config = next((file for file in files if file.name == "cuda_config.h"), None)
    return Contents(
        path,
        [binary for library in libraries for binary in library.binaries],
        _installed_name(about),
        _file_text(config) if config else "",
        least_cudnn=conda_cudnn(about) or least_cudnn(_file_text(about / "METADATA")),
        ptx_compiler=compiler_in("".join(map(_file_text, about.glob(NOTICE)))),
    )


def conda_cudnn(file: Path) -> Version | None:
    """The oldest cuDNN that is allowed by the conda package that `file` came in."""
    folder = next((parent for parent in file.parents if parent.name == "site-packages"), None)
    prefixes = folder.parents[2:3] if folder else ()
    found = (
        match for prefix in prefixes for name in _CONDA_METADATA for match in prefix.glob(name)
    )
    return least_cudnn("".join(map(_file_text, found)))


def _installed_name(about: Path) -> WheelName:
    distribution, _, version = about.stem.partition("-")
    python = "cp" + about.parents[1].name.removeprefix("python").replace(".", "")
    try:
        return WheelName(distribution, Version(version), f"{python}-{python}-linux_x86_64")
    except InvalidVersion as error:
        raise BadInput(f"{about} does not name a version.", "Install TensorFlow again.") from error


def _file_text(file: Path) -> str:
    return file.read_text("utf-8", "replace")
