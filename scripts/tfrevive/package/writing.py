"""Writes a copy of a wheel with some bytes changed, with a local version and a true RECORD.

The copy's bytes depend on its content alone. zipfile would not do: it cannot copy a member without
compressing it again, and it compresses with whichever zlib the machine has.
"""

import base64
import csv
import hashlib
import io
import re
import struct
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from zlib_ng import zlib_ng

from tfrevive.core.elf import ByteReader, Section
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import CHUNK
from tfrevive.package.zip_member import as_stored

LEVEL = 2
_VERSION, _UNIX, _UTF_8 = 20, 3 << 8, 1 << 11


class ZipWriter:
    """Each member takes its date and its mode from the ZipInfo that it is `like`."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._directory: list[bytes] = []

    def copy(self, name: str, like: zipfile.ZipInfo, stored: Iterable[bytes]) -> None:
        """Add the very member that `like` describes, from its compressed bytes."""
        start = self._start(name)
        self._stream.writelines(stored)
        self._finish(name, like, start)

    def add(self, name: str, like: zipfile.ZipInfo, content: Iterable[bytes]) -> None:
        start, info = self._start(name), copy(like)
        info.compress_type, info.CRC, info.file_size = zipfile.ZIP_DEFLATED, 0, 0
        first, deflater = self._stream.tell(), zlib_ng.compressobj(LEVEL, wbits=-15)
        for piece in content:
            info.CRC = zlib_ng.crc32(piece, info.CRC)
            info.file_size += len(piece)
            self._stream.write(deflater.compress(piece))
        self._stream.write(deflater.flush())
        info.compress_size = self._stream.tell() - first
        self._finish(name, info, start)

    def close(self) -> None:
        start, listing, count = self._stream.tell(), b"".join(self._directory), len(self._directory)
        end = _pack("<4s4xHHII2x", b"PK\5\6", count, count, len(listing), start)
        self._stream.write(listing + end)

    def _start(self, name: str) -> int:
        start = self._stream.tell()
        self._stream.write(bytes(30) + name.encode())
        return start

    def _finish(self, name: str, info: zipfile.ZipInfo, start: int) -> None:
        year, month, day, hour, minute, second = info.date_time
        when = (hour << 11 | minute << 5 | second // 2, (year - 1980) << 9 | month << 5 | day)
        sizes = (info.CRC, info.compress_size, info.file_size, len(name.encode()))
        shared = _pack("<5H3IH2x", _VERSION, _UTF_8, info.compress_type, *when, *sizes)
        end = self._stream.tell()
        self._stream.seek(start)
        self._stream.write(b"PK\3\4" + shared)
        self._stream.seek(end)
        rest = _pack("<6xII", info.external_attr, start) + name.encode()
        self._directory.append(_pack("<4sH", b"PK\1\2", _UNIX | _VERSION) + shared + rest)


def _pack(layout: str, *values: int | bytes) -> bytes:
    try:
        return struct.pack(layout, *values)
    except struct.error as error:
        cause = "The new wheel would pass the limit of 4 GiB or of 65,535 files."
        raise ReviveError(cause, "Use one of the pinned official wheels.") from error


@dataclass(frozen=True, order=True)
class Edit:
    """`size` bytes at `offset` become `data`, and then zeros. So nothing in the file moves."""

    offset: int
    size: int
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Changes:
    label: str
    build_tag: str
    members: Mapping[str, tuple[ByteReader, Sequence[Edit]]]
    notes: Mapping[str, str]
    """Files to add beside the wheel's metadata."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Others to add or to replace, by their whole names."""

    def file_name(self, original: str) -> str:
        project, version, rest = original.split("-", 2)
        return f"{project}-{version}+{self.label}-{self.build_tag}-{rest}"


def record_digest(sha256: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(sha256).decode().rstrip("=")


def edited(source: ByteReader, edits: Iterable[Edit]) -> Iterator[bytes]:
    position = 0
    for edit in [*sorted(edits), Edit(source.size, 0, b"")]:
        if not position <= edit.offset or len(edit.data) > edit.size:
            raise ValueError(f"The edit at byte {edit.offset} does not fit.")
        yield from Section(source, position, edit.offset - position).windows()
        yield edit.data
        for done in range(len(edit.data), edit.size, CHUNK):
            yield bytes(min(CHUNK, edit.size - done))
        position = edit.offset + edit.size


def write_wheel(archive: zipfile.ZipFile, source: ByteReader, changes: Changes, to: Path) -> None:
    """`source` reads the same file as `archive`. A member that stays keeps its line of RECORD."""
    (record,) = (
        member
        for member in archive.infolist()
        if re.fullmatch(r"[^/]+-info/RECORD", member.filename)
    )
    info_folder = record.filename.removesuffix("/RECORD")
    stem = info_folder.removesuffix(".dist-info")
    listed = {row[0]: row[1:] for row in csv.reader(archive.read(record).decode().splitlines())}
    contents = _new_contents(archive, info_folder, changes)
    files = (info for info in archive.infolist() if not info.is_dir())
    members = {info.filename: info for info in files if info is not record}
    members |= {name: record for name in contents if name not in members}
    rows = io.StringIO()
    table = csv.writer(rows, lineterminator="\n")

    def renamed(name: str) -> str:
        folder = rf"^{re.escape(stem)}(?=\.(dist-info|data)/)"
        return re.sub(folder, rf"\g<0>+{changes.label}", name)

    with to.open("wb") as stream:
        writer = ZipWriter(stream)
        for name, info in members.items():
            if name in contents:
                row = add_with_row(writer, renamed(name), info, contents[name])
            else:
                writer.copy(renamed(name), info, as_stored(source, info).windows())
                row = listed[name]
            table.writerow([renamed(name), *row])
        table.writerow([renamed(record.filename), "", ""])
        writer.add(renamed(record.filename), record, [rows.getvalue().encode()])
        writer.close()


def _new_contents(
    archive: zipfile.ZipFile, folder: str, changes: Changes
) -> dict[str, Iterable[bytes]]:
    version = rb"\g<0>+" + changes.label.encode()
    metadata = re.sub(rb"(?m)^Version: \S+", version, archive.read(f"{folder}/METADATA"), count=1)
    wheel = archive.read(f"{folder}/WHEEL").rstrip() + f"\nBuild: {changes.build_tag}\n".encode()
    return {
        f"{folder}/METADATA": [metadata],
        f"{folder}/WHEEL": [wheel],
        **{f"{folder}/{name}": [text.encode()] for name, text in changes.notes.items()},
        **{name: [data] for name, data in changes.files.items()},
        **{name: edited(*change) for name, change in changes.members.items()},
    }


def add_with_row(
    writer: ZipWriter, name: str, like: zipfile.ZipInfo, pieces: Iterable[bytes]
) -> list[str]:
    """Returns its checksum and its size, as RECORD has them."""
    digest, size = hashlib.sha256(), 0

    def measured() -> Iterator[bytes]:
        nonlocal size
        for piece in pieces:
            digest.update(piece)
            size += len(piece)
            yield piece

    writer.add(name, like, measured())
    return [record_digest(digest.digest()), str(size)]
