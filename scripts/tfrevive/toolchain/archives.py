"""Unpacks an archive without letting it write anywhere else."""

import gzip
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from backports import tarfile

from tfrevive.core.errors import ReviveError
from tfrevive.core.files import CHUNK

LARGEST_UNPACKED = 32 << 30
_DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, EOFError, KeyError),
    *(zlib.error, lzma.LZMAError, gzip.BadGzipFile),
)
_CURE = "If the file is your own, download it again. If it is pinned, correct the catalogue entry."


def unpack_archive(archive: Path, destination: Path, scratch: Path) -> None:
    """Make `destination` the archive's content, less a single top folder."""
    with _reporting(archive):
        if archive.suffix == ".zip":
            _unzip(archive, scratch)
        else:
            with tarfile.open(archive, copybufsize=CHUNK) as tar:
                _untar(tar, archive, scratch)
    entries = list(scratch.iterdir())
    wrapped = len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink()
    (entries[0] if wrapped else scratch).rename(destination)


def unpack_tar_stream(stream: BinaryIO, archive: Path, folder: Path) -> None:
    """Unpack the tar archive that starts where `stream` stands, in the file `archive`."""
    with _reporting(archive), tarfile.open(fileobj=stream, mode="r|*", bufsize=1 << 16) as tar:
        _untar(tar, archive, folder)


def unpack_one(stream: BinaryIO, archive: Path, name: str, folder: Path) -> Path:
    """Take one file from the top of the tar archive that starts where `stream` stands."""
    with _reporting(archive), tarfile.open(fileobj=stream, mode="r|*", bufsize=1 << 16) as tar:
        for member in tar:
            if member.isfile() and os.path.normpath(member.name) == name:
                _check_size(archive, member.size)
                tar.extract(member, folder, filter="data")
                return folder / name
    raise ReviveError(f"{archive.name} does not hold {name}.", _CURE)


@contextmanager
def _reporting(archive: Path) -> Iterator[None]:
    try:
        yield
    except tarfile.FilterError as error:
        cause = f"{archive.name} tries to write outside its folder: {error}"
        raise ReviveError(cause, _CURE) from error
    except _DAMAGE as error:
        cause = f"{archive.name} is not a whole tar archive or zip file."
        raise ReviveError(cause, _CURE) from error


def _untar(tar: tarfile.TarFile, archive: Path, destination: Path) -> None:
    total = 0

    def admit(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo | None:
        nonlocal total
        total += member.size
        _check_size(archive, total)
        if member.issym():
            # A link may point anywhere. Writing through one is refused like any other escape.
            owner = dict.fromkeys(("uid", "gid", "uname", "gname"))
            return tarfile.tar_filter(member, folder).replace(**owner, deep=False)
        admitted = tarfile.data_filter(member, folder)
        # makeself packs a file once for each folder above it, the later times as a hard link.
        return None if member.islnk() and _is_linked(admitted, folder) else admitted

    tar.extractall(destination, filter=admit)


def _is_linked(member: tarfile.TarInfo, folder: str) -> bool:
    link, original = (Path(folder, name) for name in (member.name, member.linkname))
    return os.path.lexists(link) and os.path.samestat(link.lstat(), original.lstat())


def merge_into(source: Path, destination: Path) -> None:
    """Move a folder's content into another, which may already have parts of it."""
    destination.mkdir(exist_ok=True)
    for entry in source.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            merge_into(entry, destination / entry.name)
        else:
            entry.replace(destination / entry.name)


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as opened:
        _check_size(archive, sum(member.file_size for member in opened.infolist()))
        for member in opened.infolist():
            # zipfile keeps every member inside the folder, and forgets which are programs.
            path = Path(opened.extract(member, folder))
            path.chmod(path.stat().st_mode | (member.external_attr >> 16) & 0o111)


def _check_size(archive: Path, total: int) -> None:
    if total > LARGEST_UNPACKED:
        raise ReviveError(f"{archive.name} unpacks to more than the limit of 32 GiB.", _CURE)
