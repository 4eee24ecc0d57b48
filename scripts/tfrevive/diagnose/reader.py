"""Reads a log of any size in overlapping blocks, and refuses a file that is no log."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from tfrevive.core.errors import BadInput
from tfrevive.diagnose.normalise import squeeze, without_markup

BLOCK = 1 << 19
# A sign sees at least this many bytes of the log before and after the place where it starts.
BEHIND, AHEAD = 2048, 4096
# The spare kilobyte allows for a tag or a colour code that a block's edge cuts in two.
OVERLAP = BEHIND + AHEAD + 1024

_PIPE = "Pipe its text in: `{} FILE | invoke explain --log -`"
_COPY = "Copy the text of the log into a plain text file, and name that."
_FORMATS = {
    (b"\x1f\x8b",): ("compressed with gzip", _PIPE.format("zcat")),
    (b"\xfd7zXZ",): ("compressed with xz", _PIPE.format("xzcat")),
    (b"\x28\xb5\x2f\xfd",): ("compressed with zstd", _PIPE.format("zstdcat")),
    (b"BZh",): ("compressed with bzip2", _PIPE.format("bzcat")),
    (b"PK\x03\x04",): ("a zip archive, a wheel or an office document", _COPY),
    (b"%PDF", b"\x89PNG", b"\xff\xd8\xff"): ("a PDF document or a picture", _COPY),
    (b"\x7fELF",): ("a program, a library or a core dump", _COPY),
    (b"\xff\xfe", b"\xfe\xff"): ("UTF-16 text", _PIPE.format("iconv -f UTF-16 -t UTF-8")),
}


@dataclass(frozen=True)
class Block:
    text: bytes
    """Without markup."""
    squeezed: bytes
    searched: range
    """The positions in `squeezed` that have their surroundings in this block."""
    first_line: int


def blocks(stream: BinaryIO, head: bytes = b"", first_line: int = 1) -> Iterator[Block]:
    """The blocks of `head` followed by the rest of `stream`."""
    carried, is_first = head, True
    while True:
        fresh = stream.read(BLOCK)
        raw, is_last = carried + fresh, len(fresh) < BLOCK
        text = without_markup(raw)
        squeezed = squeeze(text)
        start = 0 if is_first else _squeezed_size(raw[:BEHIND])
        stop = len(squeezed) - (0 if is_last else _squeezed_size(raw[-AHEAD:]))
        yield Block(text, squeezed, range(start, stop), first_line)
        if is_last:
            return
        first_line += raw.count(b"\n", 0, -OVERLAP)
        carried, is_first = raw[-OVERLAP:], False


def skip(stream: BinaryIO, size: int) -> int:
    """Pass over `size` bytes, and give the number of the line that follows."""
    line = 1
    while size > 0 and (piece := stream.read(min(size, BLOCK))):
        line += piece.count(b"\n")
        size -= len(piece)
    return line


def _squeezed_size(raw: bytes) -> int:
    return len(squeeze(without_markup(raw)))


def refuse_other_formats(head: bytes, name: str) -> None:
    """To find nothing in one of these would look like good news."""
    for signatures, (description, cure) in _FORMATS.items():
        if head.startswith(signatures):
            raise BadInput(f"{name} is {description}, and a log must be plain UTF-8 text.", cure)
