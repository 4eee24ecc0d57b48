"""Finds a library's GPU modules, and packs new code into their places.

A module is one container of GPU code. nvcc puts them in the section .nv_fatbin, and MLIR among the
constants. The host points at a module's start, so the new one starts there too. It is laid out as
nvcc would have done it, and the room left over is zeros.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import lz4.block

from tfrevive.core.elf import Elf, Section
from tfrevive.package.fatbin import (
    CUBIN,
    PTX,
    Container,
    Entry,
    Placed,
    container_of,
    containers_among_constants,
    containers_in,
)
from tfrevive.package.writing import Edit
from tfrevive.retarget.ptx import NEW, NEWEST_LANGUAGE, cannot

_COMPRESSED = 0x2000
# Where an entry's header has these. The architecture follows the version.
_SIZE, _COMPRESSED_SIZE, _VERSION, _FLAGS, _FULL_SIZE = 8, 16, 24, 40, 56


@dataclass(frozen=True)
class Piece:
    """One entry, as it is stored."""

    header: bytes
    payload: bytes

    @property
    def size(self) -> int:
        return self._number("<Q", _FULL_SIZE) or len(self.payload)

    @property
    def is_compressed(self) -> bool:
        return bool(self._number("<Q", _FLAGS) & _COMPRESSED)

    def content(self) -> bytes:
        if not self.is_compressed:
            return self.payload
        block = self.payload[: self._number("<I", _COMPRESSED_SIZE)]
        return bytes(lz4.block.decompress(block, self.size))

    def holding(self, code: bytes, compressed: bool = False) -> "Piece":
        """An entry like this one, for new code."""
        block = code
        if compressed:
            block = lz4.block.compress(code, mode="high_compression", store_size=False)
        header, payload = bytearray(self.header), _padded(block)
        flags = self._number("<Q", _FLAGS) & ~_COMPRESSED
        struct.pack_into("<Q", header, _SIZE, len(payload))
        struct.pack_into("<I", header, _COMPRESSED_SIZE, len(block) if compressed else 0)
        minor, major = struct.unpack_from("<HH", header, _VERSION)
        major, minor = min((major, minor), NEWEST_LANGUAGE)
        struct.pack_into("<HHI", header, _VERSION, minor, major, NEW)
        struct.pack_into("<Q", header, _FLAGS, flags | _COMPRESSED if compressed else flags)
        struct.pack_into("<Q", header, _FULL_SIZE, len(code) if compressed else 0)
        return Piece(bytes(header), payload)

    def _number(self, layout: str, offset: int) -> int:
        return int(struct.unpack_from(layout, self.header, offset)[0])


@dataclass(frozen=True, kw_only=True)
class Module:
    library: str
    number: int
    offset: int
    """In the library."""
    size: int
    original: Piece
    """Its newest cubin that is no newer than the PTX."""
    ptx: Piece | None
    kept: Sequence[Piece]
    """The official code for the target's newer cards."""

    def __str__(self) -> str:
        return f"module {self.number} of {self.library}"

    def ptx_text(self) -> bytes:
        assert self.ptx
        return self.ptx.content().rstrip(b"\0")

    def ptx_piece(self, text: bytes) -> Piece:
        assert self.ptx
        return self.ptx.holding(text + b"\0", compressed=True)

    def replaced_by(self, ptx: Piece, cubin: bytes, trailer: bytes = b"") -> Edit:
        """`trailer` ends the container, inside the cubin's padding."""
        compressed = self.original.is_compressed and not trailer
        pieces = [*self.kept, ptx, self.original.holding(_padded(cubin) + trailer, compressed)]
        data = container_of(b"".join(piece.header + piece.payload for piece in pieces))
        if len(data) > self.size:
            raise cannot(f"There is no room in {self} for the code of so many capabilities.")
        return Edit(self.offset, self.size, data)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def modules_in(
    library: str, file: Elf, architecture: int, newer_cards: Sequence[int]
) -> Iterator[Module]:
    """`architecture` is that of the PTX which is to be converted."""
    own, constants = file.section(".nv_fatbin"), file.section(".rodata")
    found = chain(
        ((own, container) for container in containers_in(own)),
        ((constants, container) for container in containers_among_constants(constants)),
    )
    for number, (section, container) in enumerate(found):
        ptx = [placed for placed in container.entries if placed.entry == Entry(PTX, architecture)]
        cubins = [
            placed
            for placed in container.entries
            if placed.entry.kind == CUBIN and placed.entry.architecture <= architecture
        ]
        if not cubins:
            raise cannot(f"Module {number} of {library} has no cubin to compare with.")
        kept = {best for card in newer_cards for best in _best_for(card, container)}
        yield Module(
            library=library,
            number=number,
            offset=section.offset + container.start,
            size=container.end - container.start,
            original=_piece(section, max(cubins)),
            ptx=_piece(section, ptx[0]) if ptx else None,
            kept=[_piece(section, placed) for placed in sorted(kept)] if ptx else [],
        )


def _piece(section: Section, placed: Placed) -> Piece:
    data = section.read(placed.start, placed.end - placed.start)
    return Piece(data[: placed.payload - placed.start], data[placed.payload - placed.start :])


def _best_for(card: int, container: Container) -> list[Placed]:
    """What the driver would choose: a cubin before PTX, and the newest of either."""
    usable = [placed for placed in container.entries if placed.entry.runs_on(card)]
    usable.sort(key=lambda placed: (placed.entry.kind == CUBIN, placed.entry.architecture))
    return usable[-1:]
