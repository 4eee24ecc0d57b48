"""Reads the few parts of a 64-bit ELF file that matter here, and writes the least library.

General ELF libraries parse hash tables and symbols eagerly and trust the counts in the file. These
files are a gigabyte, arrive inside zip archives, and may be damaged.
"""

import os
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple, Protocol

MAGIC = b"\x7fELF"
X86_64 = 62
NEEDED, SONAME, RPATH, RUNPATH = 1, 14, 15, 29
LONGEST_STRING = 1 << 20
MOST_ENTRIES = 10_000
_WINDOW = 3 << 19  # a whole number of symbols
_LONGEST_SOUGHT = 1000
_NO_BITS = 8
_LOAD, _EXECUTABLE = 1, 1

_HEADER, _SEGMENT, _ENTRY, _SYMBOL, _PAGE = 64, 56, 16, 24, 4096
_DYNAMIC, _STACK = 2, 0x6474E551
_READ_WRITE, _READ_RUN = 6, 5
_HASH, _STRINGS, _SYMBOLS, _STRINGS_SIZE, _SYMBOL_SIZE = 4, 5, 6, 10, 11
_GLOBAL_FUNCTION = 0x12


class Damaged(Exception):
    """The bytes contradict their own format. The message says how."""


class ByteReader(Protocol):
    @property
    def size(self) -> int: ...

    def read(self, offset: int, length: int) -> bytes: ...


@dataclass
class _Plain:
    descriptor: int
    size: int

    def read(self, offset: int, length: int) -> bytes:
        return os.pread(self.descriptor, length, offset)


@dataclass
class InMemory:
    data: bytes

    @property
    def size(self) -> int:
        return len(self.data)

    def read(self, offset: int, length: int) -> bytes:
        return self.data[offset : offset + length]


@contextmanager
def open_reader(file: Path) -> Iterator[ByteReader]:
    with file.open("rb") as stream:
        yield _Plain(stream.fileno(), file.stat().st_size)


@dataclass(frozen=True)
class Section:
    source: ByteReader
    offset: int
    size: int

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > self.size or self.offset + offset + length > self.source.size:
            raise Damaged("it refers to bytes past its end")
        return self.source.read(self.offset + offset, length)

    def unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def windows(self, overlap: int = 0) -> Iterator[bytes]:
        """The content in pieces, each running `overlap` bytes into the next."""
        for start in range(0, self.size, _WINDOW):
            yield self.read(start, min(_WINDOW + overlap, self.size - start))

    def find(self, text: bytes) -> Iterator[int]:
        """Every offset at which `text` starts."""
        for number, window in enumerate(self.windows(overlap=len(text) - 1)):
            at = -1
            while (at := window.find(text, at + 1)) >= 0:
                yield number * _WINDOW + at

    def string(self, offset: int) -> str:
        for length in (256, 8192, LONGEST_STRING):
            text, end, _ = self.read(offset, max(min(length, self.size - offset), 1)).partition(
                b"\0"
            )
            if end:
                return text.decode(errors="replace")
        raise Damaged("a name has no end")


class Symbol(NamedTuple):
    name: str
    kind: int
    other: int
    section: int
    """0 if it is not defined in this file."""
    value: int
    size: int


class Elf:
    def __init__(self, source: ByteReader) -> None:
        self._whole = whole = Section(source, 0, source.size)
        if source.size < 64 or whole.read(0, 6) != MAGIC + b"\x02\x01":
            raise Damaged("it is not a 64-bit little-endian ELF file")
        self.machine, table, entry_size, count, names_index = whole.unpack("<18xH20xQ10xHHH", 0)
        if entry_size != 64 or names_index >= count:
            raise Damaged("it has no usable section table")
        rows = list(struct.iter_unpack("<II16xQQ24x", whole.read(table, count * 64)))
        names = Section(source, *rows[names_index][2:])
        self._empty = Section(source, 0, 0)
        self._sections = {
            names.string(name): Section(source, offset, size)
            for name, kind, offset, size in rows
            if kind != _NO_BITS
        }
        self._blank = {name: size for name, kind, _, size in rows if kind == _NO_BITS}
        self._names = names
        if any(part.offset + part.size > source.size for part in self._sections.values()):
            raise Damaged("a section lies past the end of the file")

    def section(self, name: str) -> Section:
        """The named section, or an empty one."""
        return self._sections.get(name, self._empty)

    def blank_sections(self) -> dict[str, int]:
        """The size of each section that takes memory, and no room in the file."""
        return {self._names.string(name): size for name, size in self._blank.items()}

    def symbols(self, named: re.Pattern[bytes] | None = None) -> list[Symbol]:
        """The full symbol table in order, or just the symbols whose whole names match."""
        names, offsets = self.section(".strtab"), None
        if named:
            whole_name = re.compile(b"(?:%b)\0" % named.pattern)
            offsets = {
                number * _WINDOW + found.start()
                for number, window in enumerate(names.windows(overlap=_LONGEST_SOUGHT))
                for found in whole_name.finditer(window)
            }
        return [
            Symbol(names.string(name), info & 15, *rest)
            for window in self.section(".symtab").windows()
            for name, info, *rest in struct.iter_unpack("<IBBHQQ", window)
            if offsets is None or name in offsets
        ]

    def code_segments(self) -> list[tuple[range, int]]:
        """The bytes that are loaded as code, and what to add to an offset to get its address."""
        table, count = self._whole.unpack("<32xQ16xH", 0)
        rows = struct.iter_unpack("<IIQQ8xQ16x", self._whole.read(table, count * 56))
        return [
            (range(offset, offset + size), address - offset)
            for kind, flags, offset, address, size in rows
            if kind == _LOAD and flags & _EXECUTABLE
        ]

    def dynamic(self, wanted: int) -> list[str]:
        """The text of every dynamic entry with the tag NEEDED, SONAME, RPATH or RUNPATH."""
        table, found = self.section(".dynamic"), []
        for index in range(min(table.size // 16, MOST_ENTRIES)):
            tag, value = table.unpack("<qQ", index * 16)
            if tag == 0:
                break
            if tag == wanted:
                found.append(value)
        return [self.section(".dynstr").string(offset) for offset in found]

    def needed_versions(self) -> set[str]:
        """The symbol versions asked of other libraries, such as GLIBC_2.17."""
        table = self.section(".gnu.version_r")
        names: list[int] = []
        position, step = 0, table.size
        while step:
            count, inner, step = table.unpack("<2xH4xII", position)
            if len(names) + count > MOST_ENTRIES or not count:
                raise Damaged("its table of symbol versions is not plausible")
            for _ in range(count):
                name, onward = table.unpack("<8xII", position + inner)
                names.append(name)
                inner += onward
            position += step
        return {self.section(".dynstr").string(offset) for offset in sorted(names)}

    def imported_symbols(self) -> set[str]:
        table = self.section(".dynsym")
        if table.size % 24:
            raise Damaged("its symbol table ends in the middle of a symbol")
        offsets = {
            name
            for window in table.windows()
            for name, defined_in in struct.iter_unpack("<I2xH16x", window)
            if name and not defined_in
        }
        return {self.section(".dynstr").string(offset) for offset in sorted(offsets)}


def is_elf(file: Path) -> bool:
    with open_reader(file) as source:
        return source.read(0, len(MAGIC)) == MAGIC


def dynamic_entries(file: Path, tag: int) -> list[str]:
    """As Elf.dynamic, and empty for a file that is not a readable ELF file."""
    with open_reader(file) as source:
        try:
            return Elf(source).dynamic(tag)
        except Damaged:
            return []


def tiny_library(
    needs: Sequence[str] = (), functions: Sequence[str] = (), result: int = 0
) -> bytes:
    """It depends on the libraries in `needs`, and each of its functions only returns `result`."""
    names = [b"\0", *(f"{name}\0".encode() for name in (*needs, *functions))]
    offsets = list(accumulate(map(len, names)))
    count = len(functions) + 1
    # The hash table has one bucket, whose chain runs from the last symbol to the first.
    hashes = struct.pack(f"<{count + 3}I", 1, count, count - 1, 0, *range(count - 1))
    hashes += bytes(-len(hashes) % 8)

    dynamic_at = _HEADER + 4 * _SEGMENT
    hashes_at = dynamic_at + (len(needs) + 6) * _ENTRY
    symbols_at = hashes_at + len(hashes)
    names_at = symbols_at + count * _SYMBOL
    end = names_at + offsets[-1]
    # The code has a page to itself, since some systems run nothing that can be written.
    code_at, code = end + -end % _PAGE, struct.pack("<BIB", 0xB8, result, 0xC3)  # mov eax; ret

    entries = [(NEEDED, offset) for offset in offsets[: len(needs)]]
    entries += [(_HASH, hashes_at), (_SYMBOLS, symbols_at), (_SYMBOL_SIZE, _SYMBOL)]
    entries += [(_STRINGS, names_at), (_STRINGS_SIZE, offsets[-1]), (0, 0)]
    parts = [
        # 64 bits, little-endian, version 1, a shared object; four segments and no sections.
        struct.pack("<4s3B9xHHI", MAGIC, 2, 1, 1, 3, X86_64, 1),
        struct.pack("<3QI6H", 0, _HEADER, 0, 0, _HEADER, _SEGMENT, 4, 0, 0, 0),
        _segment(_LOAD, _READ_WRITE, 0, end, _PAGE),
        _segment(_LOAD, _READ_RUN, code_at, len(code), _PAGE),
        _segment(_DYNAMIC, _READ_WRITE, dynamic_at, hashes_at - dynamic_at, 8),
        _segment(_STACK, _READ_WRITE, 0, 0, 16),
        *(struct.pack("<qQ", *entry) for entry in entries),
        hashes,
        bytes(_SYMBOL),
        *(
            struct.pack("<IBxHQQ", name, _GLOBAL_FUNCTION, 1, code_at, len(code))
            for name in offsets[len(needs) : -1]
        ),
        *names,
    ]
    return b"".join(parts).ljust(code_at, b"\0") + code


def _segment(kind: int, rights: int, offset: int, size: int, alignment: int) -> bytes:
    return struct.pack("<II6Q", kind, rights, offset, offset, offset, size, size, alignment)
