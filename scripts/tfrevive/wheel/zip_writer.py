"""Writes a zip archive whose bytes depend on its content alone.

zipfile cannot copy a member without compressing it again, and it compresses with whichever zlib
the machine has.
"""

import struct
import zipfile
from collections.abc import Iterable
from copy import copy
from typing import BinaryIO

from zlib_ng import zlib_ng

from tfrevive.core.errors import ReviveError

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
