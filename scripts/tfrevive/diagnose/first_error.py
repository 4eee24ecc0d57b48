"""From a line that only announces a failure to the line that says what went wrong, and where."""

import re

from tfrevive.diagnose.evidence import Evidence, evidence_at
from tfrevive.diagnose.normalise import readable
from tfrevive.diagnose.reader import Block

# In bytes. Bazel can print a whole command, and Python a deep stack, before the error itself.
FURTHEST = 1 << 16

_ANNOUNCEMENT = re.compile(
    rb"(?i)Traceback \(most|failed:? \(Exit|Compiling \S+ failed|ompilation of"
)
_ERROR = re.compile(
    rb"[\d)]: +(?:fatal +|catastrophic +)?error *[:#]|(?:nvcc|ptxas|nvlink) +(?:fatal|error) "
    rb"|: +undefined +reference|\b(?:ld|lld|gold|bfd|gcc|g\+\+|clang|cc1plus): +(?:fatal +)?error:"
    rb"|[a-z]Error(?:: |\r?\n)|Exception: |Error +in +\w{1,40}: "
)
_SOURCE_LINE = re.compile(rb"[ \t]{2}|.{0,300}?(?:warning|note): |.{0,40}?\b(?:raise|except) ")
_FILE = r"((?:[\w.+@~-]{0,80}/){0,30}[\w+-][\w.+-]{0,80})"
_PLACE = re.compile(rf"(?<![\w./+@~-]){_FILE}(?:(?<=[a-zA-Z]):(\d+)[:\]]|\((\d+)\): )")
_FRAME = re.compile(rb'File +"([^"\r\n]{1,300})", +line +(\d{1,9})')


def announces(evidence: Evidence) -> bool:
    return bool(_ANNOUNCEMENT.search(f"{evidence.line} {evidence.matched}".encode()))


def error_after(block: Block, start: int) -> tuple[Evidence, str | None] | None:
    """The first line from `start` on that states an error, and the file that it blames."""
    # A no-break space takes two bytes, so positions stay the same.
    text = block.text.replace(b"\xc2\xa0", b"  ")
    for match in _ERROR.finditer(text, start, start + FURTHEST):
        line_start = text.rfind(b"\n", max(match.start() - FURTHEST, 0), match.start()) + 1
        if line_start > start and _SOURCE_LINE.match(text, line_start, match.start() + 1):
            continue
        stated = match[0].rstrip()
        evidence = evidence_at(block, match.start(), match.start() + len(stated))
        frames = _FRAME.findall(text, start, match.start())
        if frames:
            file, line = map(readable, frames[-1])
            return evidence, f"{file}:{line}"
        return evidence, place_in(evidence)
    return None


def place_in(evidence: Evidence) -> str | None:
    """The file and line that stand last before the match, as a compiler or a logger puts them."""
    head, found, rest = evidence.line.partition(evidence.matched)
    places = list(_PLACE.finditer(head + found + rest.partition(" ")[0]))
    return f"{places[-1][1]}:{places[-1][2] or places[-1][3]}" if places else None
