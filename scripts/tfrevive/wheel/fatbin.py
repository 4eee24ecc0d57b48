"""Counts the GPU code in a .nv_fatbin section, and decides which cards can run it.

The section is a run of containers, one for each compiled CUDA file. A container is a header and
then entries, one for each architecture and kind. Only headers are read.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tfrevive.core.elf import Damaged, Section

MAGIC = 0xBA55ED50
PTX, CUBIN = 1, 2
MOST_HEADERS = 500_000
_CONTAINER_HEADER, _SMALLEST_ENTRY_HEADER = 16, 32


class Entry(NamedTuple):
    kind: int
    architecture: int
    """As nvcc writes it: 35 for capability 3.5."""

    def runs_on(self, card: int) -> bool:
        """The driver compiles PTX for any later card. A cubin stays within its major version."""
        if self.kind == CUBIN:
            return self.architecture // 10 == card // 10 and self.architecture <= card
        return self.kind == PTX and self.architecture <= card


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


def read_fatbin(section: Section) -> GpuCode:
    code = GpuCode()
    position = headers = 0
    while position < section.size:
        if (headers := headers + 1) > MOST_HEADERS:
            raise Damaged(f"its GPU code has more than the limit of {MOST_HEADERS} headers")
        # Linkers may pad between containers, and at the end.
        if not any(section.read(position, min(8, section.size - position))):
            position += 8
            continue
        magic, header_size, size = section.unpack("<I2xHQ", position)
        end = position + header_size + size
        if magic != MAGIC or header_size < _CONTAINER_HEADER or end > section.size:
            raise Damaged(f"its GPU code has a bad container at byte {position}")
        position += header_size
        entries = []
        while position < end and (headers := headers + 1) <= MOST_HEADERS:
            kind, header_size, size, architecture = section.unpack("<H2xIQ12xI", position)
            if header_size < _SMALLEST_ENTRY_HEADER or position + header_size + size > end:
                raise Damaged(f"its GPU code has a bad entry at byte {position}")
            entries.append(Entry(kind, architecture))
            position += header_size + size
        if entries:
            code.containers[tuple(entries)] += 1
    return code
