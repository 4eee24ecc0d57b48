"""What a bundle holds: its list, a Python with tf-revive, and the script that installs it."""

import io
import os
import re
import tarfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from fnmatch import fnmatch
from pathlib import Path

from tfrevive.catalog.model import Catalog
from tfrevive.core.console import step
from tfrevive.core.errors import BadInput
from tfrevive.core.files import holding, read_json, sha256_of, write_json
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import EVERYTHING, remove_ours, staged
from tfrevive.core.process import Argv
from tfrevive.mirror.packages import limit_pip, own_wheel
from tfrevive.runtime.virtualenv import pip
from tfrevive.toolchain import conda
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.space import require_space

SCRIPT = Path(__file__).with_name("install.sh")
_COMPRESSED = (".tar.gz", ".tgz")

NAME = "installer"
# Python finds its own library from its own place. This only keeps the builder's path out of it.
_NOMINAL_PLACE = Path("/opt/tf-revive")
_KEPT = ("", "/bin", "/bin/python*", "/lib", "/lib/*")
_LEFT_OUT = (
    "*/__pycache__",
    "*.a",
    "/lib/tcl*",
    "/lib/tk*",
    "/lib/libicudata*",
    "*/direct_url.json",
)

FORMAT = 1
LIST = "tf-revive-bundle.json"
PINNED = "pinned"
FILES = "files"
"""A mirror of the Python packages that pip chose."""
TOOLCHAINS = "toolchains/toolchains.toml"

_PROOF = "made-by-install.sh"


def check_archive_name(file: Path) -> None:
    if file.exists() or file.is_symlink():
        cure = "Name a new file, such as tensorflow.tar, or remove that one first."
        raise BadInput(f"{file} exists, so it is left alone.", cure)
    if not file.parent.is_dir():
        raise BadInput(f"{file.parent} is not a folder.", "Make it, or name another file.")
    if file.suffix in (".zip", ".xz", ".bz2", ".zst", ".7z", ".sh"):
        raise BadInput(f"A bundle is a tar archive, not {file.suffix}.", "End its name in .tar")


def top_folder(file: Path) -> str:
    """What the archive unpacks to. It is never the archive's own name."""
    stem = re.sub(r"(\.tar|\.tar\.gz|\.tgz)$", "", file.name)
    return stem if stem.strip(".") and stem != file.name else "tf-revive-bundle"


def write_archive(files: Mapping[str, Path], file: Path) -> None:
    files, top = {SCRIPT.name: SCRIPT, **files}, top_folder(file)
    require_space(file.parent, sum(path.stat().st_size for path in files.values()), "The bundle")
    with holding(file.parent), step(f"Writing {file}"), staged(file) as new:
        # Another run can have taken the name since this one started.
        check_archive_name(file)
        sums = "".join(f"{sha256_of(path)}  {name}\n" for name, path in files.items()).encode()
        # What is in it is compressed already.
        packed = file.name.endswith(_COMPRESSED)
        with (
            tarfile.open(new, "w:gz", compresslevel=0) if packed else tarfile.open(new, "w") as tar
        ):
            for name, path in files.items():
                with path.open("rb") as stream:
                    member = tarfile.TarInfo(f"{top}/{name}")
                    member.size, member.mtime = path.stat().st_size, int(path.stat().st_mtime)
                    member.mode = 0o755 if path == SCRIPT else 0o644
                    tar.addfile(member, stream)
            member = tarfile.TarInfo(f"{top}/SHA256SUMS")
            member.size, member.mtime = len(sums), int(new.stat().st_mtime)
            tar.addfile(member, io.BytesIO(sums))


def pack_installer(
    catalog: Catalog, to: Path, glibc: str, scratch: Path, cache: Cache, sources: Sources
) -> None:
    pins, prefix = list(catalog.tools[NAME].values())[-1].pins, scratch / NAME
    with step("Packing the bundle's own Python and tf-revive"):
        fetch(pins, cache.downloads, sources)
        archives = [cache.downloads / pin.file for pin in pins]
        conda.link(archives, prefix, _NOMINAL_PLACE, scratch / "packages")
        limit = limit_pip(prefix, glibc)
        arguments: Argv = ["--no-compile", "--only-binary=:all:", own_wheel(scratch)]
        pip(prefix, "install", arguments, sources, cache.work / "fetch-packages.log")
        limit.unlink()
        with tarfile.open(to, "w:gz", compresslevel=3) as archive:
            archive.add(prefix, NAME, filter=_needed)


def _needed(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    def among(patterns: tuple[str, ...]) -> bool:
        return any(fnmatch(member.name.removeprefix(NAME), pattern) for pattern in patterns)

    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member if among(_KEPT) and not among(_LEFT_OUT) else None


@dataclass(frozen=True, kw_only=True)
class BundleList:
    ready: str | None
    """The name of a ready build, or else None, and then there is a `wheel`."""
    wheel: str | None
    target: str | None
    settings: Sequence[str]
    """With `target`, what the wheel is judged by. With no `target`, it is the machine."""
    capabilities: Sequence[str]
    march: str
    glibc: str
    avx: bool
    uses_card: bool
    """Whether the wheel has code for any."""
    packages: Sequence[str]
    kernel: bool


def write_list(folder: Path, content: BundleList) -> None:
    write_json(folder / LIST, {"format": FORMAT, **asdict(content)})


def read_list(folder: Path) -> BundleList:
    """A bundle is read by the tf-revive inside it, and only after its checksums have been."""
    values = read_json(folder / LIST)
    del values["format"]
    return BundleList(**values)


@contextmanager
def working_in(own: Path) -> Iterator[None]:
    """A folder is in use while its script lives, or the Python that the script started."""
    with holding(own):
        for proof in list(own.parent.glob(f".tf-revive-*/{_PROOF}")):
            # Another user's cannot be read, and another run may be removing it too.
            with suppress(OSError, ValueError):
                if proof.parent != own and not _lives(int(proof.read_text())):
                    with holding(proof.parent, wait=False) as free:
                        if free:
                            remove_ours(proof.parent, EVERYTHING)
        yield


def _lives(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True
