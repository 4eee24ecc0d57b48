"""Reads a makeself archive, which is what NVIDIA's runfiles are, without running its script.

The script calls the system's dd, and the dd of uutils corrupts the payload.
"""

import hashlib
import re
from pathlib import Path
from typing import BinaryIO

from tfrevive.core.errors import ReviveError
from tfrevive.core.files import CHUNK
from tfrevive.toolchain.archives import unpack_one, unpack_tar_stream

LONGEST_SCRIPT = 1 << 20
_SIZE = re.compile(rb'^filesizes="(\d{1,15})"$', re.MULTILINE)
# The script's length in lines: a variable from makeself 2.4.2, and a literal before.
_LINES = re.compile(rb'(?:^skip="|head -n? ?)(\d{2,6})\b', re.MULTILINE)
_MD5 = re.compile(rb'^MD5="(?!0{32})([0-9a-f]{32})"$', re.MULTILINE)
# A driver's runfile comes from NVIDIA's own fork of makeself. This is its archive's first line.
_DRIVER_START = re.compile(rb"^skip=(\d{1,7})$", re.MULTILINE)
_AGAIN = "Download it again. Or install that toolkit, and pass its folder: --set cuda=/path/to/cuda"


def unpack_makeself(runfile: Path, folder: Path) -> Path:
    with runfile.open("rb") as stream:
        script = stream.read(LONGEST_SCRIPT)
        size, lines = _SIZE.search(script), _LINES.search(script)
        if not (script.startswith(b"#!") and size and lines):
            raise ReviveError(f"{runfile.name} is not a runfile of the kind NVIDIA makes.", _AGAIN)
        start = sum(len(line) + 1 for line in script.split(b"\n")[: int(lines[1])])
        if (lacking := start + int(size[1]) - runfile.stat().st_size) > 0:
            raise ReviveError(f"{runfile.name} is cut short by {lacking:,} bytes.", _AGAIN)
        stream.seek(start)
        stated = _MD5.search(script, 0, start)
        if stated and _md5(stream, int(size[1])) != stated[1].decode():
            raise ReviveError(f"{runfile.name} does not match the checksum inside it.", _AGAIN)
        stream.seek(start)
        unpack_tar_stream(stream, runfile, folder)
    return folder


def take_from_driver(runfile: Path, name: str, folder: Path) -> Path:
    """Unpack one file of a driver. Its 32-bit twin, in a folder of its own, is not taken."""
    with runfile.open("rb") as stream:
        script = stream.read(LONGEST_SCRIPT)
        if not script.startswith(b"#!") or not (first := _DRIVER_START.search(script)):
            cause = f"{runfile.name} is not the runfile of an NVIDIA driver."
            raise ReviveError(cause, "Download it again. A failed download is often a web page.")
        stream.seek(0)
        for _ in range(int(first[1]) - 1):
            stream.readline(LONGEST_SCRIPT)
        return unpack_one(stream, runfile, name, folder)


def _md5(stream: BinaryIO, size: int) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    for done in range(0, size, CHUNK):
        digest.update(stream.read(min(CHUNK, size - done)))
    return digest.hexdigest()
