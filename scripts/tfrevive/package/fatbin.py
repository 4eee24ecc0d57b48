"""Finds and counts the GPU code in a .nv_fatbin section, and decides which cards can run it.

The section is a run of containers, one for each compiled CUDA file. A container is a header and
then entries, one for each architecture and kind. Only headers are read.
"""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tfrevive.core.elf import Damaged, Section

MAGIC = 0xBA55ED50
PTX, CUBIN = 1, 2
MOST_HEADERS = 500_000
_CONTAINER_HEADER, _SMALLEST_ENTRY_HEADER = 16, 32
_LONGEST_STRIDE = 1 << 20


class Entry(NamedTuple):
    kind: int
    architecture: int
    """As nvcc writes it: 35 for capability 3.5."""

    def runs_on(self, card: int) -> bool:
        """The driver compiles PTX for any later card. A cubin stays within its major version."""
        if self.kind == CUBIN:
            return self.architecture // 10 == card // 10 and self.architecture <= card
        return self.kind == PTX and self.architecture <= card


class Placed(NamedTuple):
    """An entry, and where its header and its payload lie in the section."""

    entry: Entry
    start: int
    payload: int
    end: int


class Container(NamedTuple):
    start: int
    end: int
    entries: list[Placed]


@dataclass
class GpuCode:
    containers: Counter[tuple[Entry, ...]] = field(default_factory=Counter)
    """How many containers have each list of entries."""

    def counts(self, kind: int) -> dict[int, int]:
        found: Counter[int] = Counter()
        for entries, times in self.containers.items():
            for entry in entries:
                if entry.kind == kind:
                    found[entry.architecture] += times
        return dict(sorted(found.items()))

    def usable(self, capability: str, kinds: tuple[int, ...] = (CUBIN, PTX)) -> int:
        """How many containers hold something, of those kinds, that such a card can run."""
        card = int(capability.replace(".", ""))
        return sum(
            times
            for entries, times in self.containers.items()
            if any(entry.kind in kinds and entry.runs_on(card) for entry in entries)
        )

    def mostly_serves(self, capability: str) -> bool:
        """A few kernels from a linked library must not pass for TensorFlow's own."""
        return 2 * self.usable(capability) >= self.containers.total() > 0


def read_fatbin(section: Section) -> GpuCode:
    found = (
        tuple(entry.entry for entry in container.entries) for container in containers_in(section)
    )
    return GpuCode(Counter(found))


def containers_in(section: Section) -> Iterator[Container]:
    """Those that hold anything."""
    position = headers = 0
    while (position := _past_zeros(section, position)) < section.size:
        if (headers := headers + 1) > MOST_HEADERS:
            raise Damaged(f"its GPU code has more than the limit of {MOST_HEADERS} headers")
        magic, header_size, size = section.unpack("<I2xHQ", position)
        container = Container(position, position + header_size + size, [])
        if magic != MAGIC or header_size < _CONTAINER_HEADER or container.end > section.size:
            raise Damaged(f"its GPU code has a bad container at byte {position}")
        position += header_size
        while position < container.end and (headers := headers + 1) <= MOST_HEADERS:
            kind, header_size, size, architecture = section.unpack("<H2xIQ12xI", position)
            payload = position + header_size
            if header_size < _SMALLEST_ENTRY_HEADER or payload + size > container.end:
                raise Damaged(f"its GPU code has a bad entry at byte {position}")
            entry = Entry(kind, architecture)
            container.entries.append(Placed(entry, position, payload, payload + size))
            position = payload + size
        if container.entries:
            yield container


def containers_among_constants(section: Section) -> Iterator[Container]:
    """MLIR stores each of its kernels as a constant, so other data lies between them."""
    end = 0
    for start in section.find(container_of(b"")[:-8]):
        if start >= end:
            end = start + _CONTAINER_HEADER + section.unpack("<8xQ", start)[0]
            alone = Section(section.source, section.offset + start, end - start)
            for container in containers_in(alone):
                entries = [
                    Placed(placed.entry, *(start + place for place in placed[1:]))
                    for placed in container.entries
                ]
                yield Container(start, end, entries)


def container_of(entries: bytes) -> bytes:
    return struct.pack("<IHHQ", MAGIC, 1, _CONTAINER_HEADER, len(entries)) + entries


def _past_zeros(section: Section, position: int) -> int:
    """Linkers pad between containers and at the end, and retargeting leaves long gaps."""
    stride = 8
    while position < section.size:
        piece = section.read(position, min(stride, section.size - position))
        if piece != bytes(len(piece)):
            return position + (len(piece) - len(piece.lstrip(b"\0"))) // 8 * 8
        position, stride = position + stride, min(2 * stride, _LONGEST_STRIDE)
    return position
