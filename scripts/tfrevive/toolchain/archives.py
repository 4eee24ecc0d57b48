"""Unpacks an archive without letting it write anywhere else.

NVIDIA's runfiles are makeself archives, whose script is never run: it calls the system's dd, and
the dd of uutils corrupts the payload.
"""

import gzip
import hashlib
import lzma
import os
import re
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

LONGEST_SCRIPT = 1 << 20
_SIZE = re.compile(rb'^filesizes="(\d{1,15})"$', re.MULTILINE)
# The script's length in lines: a variable from makeself 2.4.2, and a literal before.
_LINES = re.compile(rb'(?:^skip="|head -n? ?)(\d{2,6})\b', re.MULTILINE)
_MD5 = re.compile(rb'^MD5="(?!0{32})([0-9a-f]{32})"$', re.MULTILINE)
# A driver's runfile comes from NVIDIA's own fork of makeself. This is its archive's first line.
_DRIVER_START = re.compile(rb"^skip=(\d{1,7})$", re.MULTILINE)
_AGAIN = "Download it again. Or install that toolkit, and pass its folder: --set cuda=/path/to/cuda"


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


def unpack_makeself(runfile: Path, folder: Path) -> Path:
    with runfile.open("rb") as stream:
        script = stream.read(LONGEST_SCRIPT)
        size, lines = _SIZE.search(script), _LINES.search(script)
        if not (script.startswith(b"#!") and size and lines):
            raise ReviveError(f"{runfile.name} is not a runfile of the kind NVIDIA makes.", _AGAIN)
        start = sum(len(line) + 1 for line in script.split(b"\n")[: int(lines[1])])
        if (lacking := start + int(size[1]) - runfile.stat().st_size) > 0:
            raise ReviveError(f"{runfile.name} is cut short by {lacking:,} bytes.", _AGAIN)
        stream.seek(start)
        stated = _MD5.search(script, 0, start)
        if stated and _md5(stream, int(size[1])) != stated[1].decode():
            raise ReviveError(f"{runfile.name} does not match the checksum inside it.", _AGAIN)
        stream.seek(start)
        unpack_tar_stream(stream, runfile, folder)
    return folder


def take_from_driver(runfile: Path, name: str, folder: Path) -> Path:
    """Unpack one file of a driver. Its 32-bit twin, in a folder of its own, is not taken."""
    with runfile.open("rb") as stream:
        script = stream.read(LONGEST_SCRIPT)
        if not script.startswith(b"#!") or not (first := _DRIVER_START.search(script)):
            cause = f"{runfile.name} is not the runfile of an NVIDIA driver."
            raise ReviveError(cause, "Download it again. A failed download is often a web page.")
        stream.seek(0)
        for _ in range(int(first[1]) - 1):
            stream.readline(LONGEST_SCRIPT)
        return unpack_one(stream, runfile, name, folder)


def _md5(stream: BinaryIO, size: int) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    for done in range(0, size, CHUNK):
        digest.update(stream.read(min(CHUNK, size - done)))
    return digest.hexdigest()
