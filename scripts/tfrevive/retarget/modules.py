"""Finds a library's GPU modules, and packs new code into their places.

A module is one container of the .nv_fatbin section. The host points at its start, so the new one
starts there too. It is laid out as nvcc would have done it, and the room left over is zeros.
"""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import lz4.block

from tfrevive.core.elf import Section
from tfrevive.package.fatbin import (
    CUBIN,
    PTX,
    Container,
    Entry,
    Placed,
    container_of,
    containers_in,
)
from tfrevive.package.writing import Edit
from tfrevive.retarget.ptx import NEW, OLD, cannot

_COMPRESSED = 0x2000
# Where an entry's header has these.
_SIZE, _COMPRESSED_SIZE, _ARCHITECTURE, _FLAGS, _FULL_SIZE = 8, 16, 28, 40, 56


@dataclass(frozen=True)
class Piece:
    """One entry, as it is stored."""

    header: bytes
    payload: bytes

    @property
    def size(self) -> int:
        return self._number("<Q", _FULL_SIZE) or len(self.payload)

    def content(self) -> bytes:
        if not self._number("<Q", _FLAGS) & _COMPRESSED:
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
        struct.pack_into("<I", header, _ARCHITECTURE, NEW)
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
    """Its cubin for 3.5."""
    ptx: Piece | None
    kept: Sequence[Piece]
    """The official code for the target's newer cards."""

    def __str__(self) -> str:
        return f"module {self.number} of {self.library}"

    def replaced_by(self, ptx: Piece, cubin: bytes, trailer: bytes = b"") -> Edit:
        """`trailer` ends the container, inside the cubin's padding."""
        pieces = [*self.kept, ptx, self.original.holding(_padded(cubin) + trailer)]
        data = container_of(b"".join(piece.header + piece.payload for piece in pieces))
        if len(data) > self.size:
            raise cannot(f"There is no room in {self} for the code of so many capabilities.")
        return Edit(self.offset, self.size, data)


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def modules_in(library: str, section: Section, newer_cards: Sequence[int]) -> Iterator[Module]:
    def piece(placed: Placed) -> Piece:
        data = section.read(placed.start, placed.end - placed.start)
        return Piece(data[: placed.payload - placed.start], data[placed.payload - placed.start :])

    for number, container in enumerate(containers_in(section)):
        entries = {placed.entry: placed for placed in container.entries}
        original, ptx = entries.get(Entry(CUBIN, OLD)), entries.get(Entry(PTX, OLD))
        if not original or len(entries) < len(container.entries):
            raise cannot(f"Module {number} of {library} has not exactly one sm_{OLD} cubin.")
        kept = {best for card in newer_cards for best in _best_for(card, container)}
        yield Module(
            library=library,
            number=number,
            offset=section.offset + container.start,
            size=container.end - container.start,
            original=piece(original),
            ptx=piece(ptx) if ptx else None,
            kept=[piece(placed) for placed in sorted(kept)] if ptx else [],
        )


def _best_for(card: int, container: Container) -> list[Placed]:
    """What the driver would choose: a cubin before PTX, and the newest of either."""
    usable = [placed for placed in container.entries if placed.entry.runs_on(card)]
    usable.sort(key=lambda placed: (placed.entry.kind == CUBIN, placed.entry.architecture))
    return usable[-1:]
