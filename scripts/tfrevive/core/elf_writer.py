"""Writes the least that the system's loader takes for a shared library, with no compiler."""

import struct
from collections.abc import Sequence
from itertools import accumulate

from tfrevive.core.elf import MAGIC, NEEDED, X86_64

_HEADER, _SEGMENT, _ENTRY, _SYMBOL, _PAGE = 64, 56, 16, 24, 4096
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_READ_WRITE, _READ_RUN = 6, 5
_HASH, _STRINGS, _SYMBOLS, _STRINGS_SIZE, _SYMBOL_SIZE = 4, 5, 6, 10, 11
_GLOBAL_FUNCTION = 0x12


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
