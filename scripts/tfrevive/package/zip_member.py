"""Random access to a compressed zip member, with no scratch file.

An ELF file's index is at its end, so the member is inflated once from start to finish. The
inflater's state is saved along the way, and any later read restarts from the nearest saved state.
"""

import zipfile
from collections import OrderedDict
from typing import Any

from zlib_ng import zlib_ng

from tfrevive.core.elf import ByteReader, Damaged, Section

BLOCK = 2 << 20
KEPT_BLOCKS = 8
# Each saved state keeps up to this much unread input.
_INPUT_STEP = 1 << 15


def open_member(archive: ByteReader, info: zipfile.ZipInfo) -> ByteReader:
    if info.flag_bits & 1 or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Damaged("it is encrypted, or compressed in a way that wheels do not use")
    stored = as_stored(archive, info)
    if info.compress_type == zipfile.ZIP_DEFLATED:
        return _Inflated(stored, info)
    checksum = 0
    for window in stored.windows():
        checksum = zlib_ng.crc32(window, checksum)
    _check(checksum, info)
    return stored


def as_stored(archive: ByteReader, info: zipfile.ZipInfo) -> Section:
    """The member's bytes in the archive, still compressed."""
    name_length, extra_length = Section(archive, info.header_offset, 30).unpack("<26xHH", 0)
    start = info.header_offset + 30 + name_length + extra_length
    return Section(archive, start, info.compress_size)


def _check(checksum: int, info: zipfile.ZipInfo) -> None:
    if checksum != info.CRC:
        raise Damaged("it fails the archive's own checksum")


class _Inflated:
    def __init__(self, stored: Section, info: zipfile.ZipInfo) -> None:
        self.size = info.file_size
        self._stored = stored
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        # For each block: an inflater about to produce it, and where its input goes on.
        self._states: list[tuple[Any, int]] = [(zlib_ng.decompressobj(-15), 0)]
        checksum = 0
        # Never past the declared size, which is what the limit on zip bombs was applied to.
        for index in range(-(-self.size // BLOCK)):
            checksum = zlib_ng.crc32(self._block(index), checksum)
        _check(checksum, info)

    def read(self, offset: int, length: int) -> bytes:
        index, start = divmod(offset, BLOCK)
        pieces = []
        while length > 0:
            pieces.append(self._block(index)[start : start + length])
            index, start, length = index + 1, 0, length - len(pieces[-1])
        return b"".join(pieces)

    def _block(self, index: int) -> bytes:
        if index not in self._blocks:
            self._blocks[index] = self._inflate(index)
            if len(self._blocks) > KEPT_BLOCKS:
                self._blocks.popitem(last=False)
        self._blocks.move_to_end(index)
        return self._blocks[index]

    def _inflate(self, index: int) -> bytes:
        saved, position = self._states[index]
        inflater = saved.copy()
        pieces, wanted = [], min(BLOCK, self.size - index * BLOCK)
        while wanted:
            data = inflater.unconsumed_tail
            if not data:
                data = self._stored.read(position, min(_INPUT_STEP, self._stored.size - position))
                position += len(data)
            try:
                pieces.append(inflater.decompress(data, wanted))
            except zlib_ng.error as error:  # type: ignore[misc]  # its stub has the wrong type
                raise Damaged("its compressed data is corrupt") from error
            wanted -= len(pieces[-1])
            if wanted and (inflater.eof or not (data or pieces[-1])):
                raise Damaged("its compressed data ends early")
        if index + 1 == len(self._states):
            self._states.append((inflater, position))
        return b"".join(pieces)
