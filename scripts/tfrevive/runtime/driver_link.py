"""Makes the name libcuda.so lead to the driver, which many systems have only as libcuda.so.1.

cuDNN 8 opens it by that name. A symbolic link would need the driver's path, which can change or not
exist yet. So the name is given to a library that has no code, and only depends on libcuda.so.1.
"""

import struct
from collections.abc import Sequence
from pathlib import Path

from tfrevive.core.elf import MAGIC, NEEDED, X86_64

DRIVER = "libcuda.so.1"
_HEADER, _SEGMENT, _ENTRY, _SYMBOL = 64, 56, 16, 24
_LOAD, _DYNAMIC, _STACK, _READ_WRITE = 1, 2, 0x6474E551, 6
_HASH, _STRINGS, _SYMBOLS, _STRINGS_SIZE, _SYMBOL_SIZE = 4, 5, 6, 10, 11


def write_driver_link(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    if not (file := folder / "libcuda.so").exists():
        file.write_bytes(empty_library([DRIVER]))


def empty_library(needs: Sequence[str]) -> bytes:
    """The least that the system's loader takes for a shared library."""
    strings = b"\0" + b"".join(f"{name}\0".encode() for name in needs)
    # A hash table with one empty bucket, and the null symbol.
    tables = struct.pack("<4I", 1, 1, 0, 0) + bytes(_SYMBOL)
    start = _HEADER + 3 * _SEGMENT
    entries = [(NEEDED, strings.index(f"\0{name}\0".encode()) + 1) for name in needs]
    end = start + (len(entries) + 6) * _ENTRY
    entries += [(_HASH, end), (_SYMBOLS, end + 16), (_STRINGS, end + len(tables))]
    entries += [(_STRINGS_SIZE, len(strings)), (_SYMBOL_SIZE, _SYMBOL), (0, 0)]

    def segment(kind: int, offset: int, size: int, alignment: int) -> bytes:
        return struct.pack("<II6Q", kind, _READ_WRITE, *[offset] * 3, size, size, alignment)

    return b"".join(
        [
            # 64 bits, little-endian, version 1, a shared object; three segments and no sections.
            struct.pack("<4s3B9xHHI", MAGIC, 2, 1, 1, 3, X86_64, 1),
            struct.pack("<3QI6H", 0, _HEADER, 0, 0, _HEADER, _SEGMENT, 3, 0, 0, 0),
            segment(_LOAD, 0, end + len(tables) + len(strings), 4096),
            segment(_DYNAMIC, start, end - start, 8),
            segment(_STACK, 0, 0, 16),
            *(struct.pack("<qQ", *entry) for entry in entries),
            tables,
            strings,
        ]
    )
