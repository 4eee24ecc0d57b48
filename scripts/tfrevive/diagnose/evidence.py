"""What the log says where a sign matched: the line, the versions, and the error behind it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tfrevive.diagnose.normalise import readable
from tfrevive.diagnose.reader import AHEAD, BEHIND, Block

# In bytes. A log that is one long line is quoted only around the match.
QUOTED_BEFORE, QUOTED_AFTER = 240, 200
# In characters of readable text, across lines, so that joining the lines changes nothing.
READ_BEFORE, READ_AFTER = 400, 400
LONGEST_QUOTE = 600

_LINE_END = re.compile(rb"[\r\n]|\\n")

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


@dataclass(frozen=True)
class Evidence:
    line: str
    line_number: int
    before: str
    matched: str
    after: str
    surroundings: bytes = b""
    """As much of the log around the match as every block is sure to hold."""

    def versions(self, readers: Mapping[str, Sequence[str]]) -> dict[str, str]:
        """For each kind of version, the one that stands nearest to the match."""
        text = f"{self.before}{self.matched}{self.after}"
        start, end = len(self.before), len(self.before) + len(self.matched)
        found = {}
        for name, expressions in readers.items():
            candidates = [
                (max(start - match.end(), match.start() - end, 0), match[1])
                for expression in expressions
                for match in re.finditer(expression, text, re.IGNORECASE)
            ]
            if candidates:
                found[name] = min(candidates, key=lambda candidate: candidate[0])[1]
        return found


def evidence_at(block: Block, start: int, end: int) -> Evidence:
    """`start` and `end` are positions in the block's text."""
    text = block.text
    before, after = text[max(start - 4 * READ_BEFORE, 0) : start], text[end : end + 4 * READ_AFTER]
    line_start, line_end = _LINE_END.split(before)[-1], _LINE_END.split(after)[0]
    line = readable(line_start[-QUOTED_BEFORE:] + text[start:end] + line_end[:QUOTED_AFTER])
    if len(line) > LONGEST_QUOTE:
        line = f"{line[: LONGEST_QUOTE // 2]} ... {line[-LONGEST_QUOTE // 2 :]}"
    cut_before, cut_after = len(line_start) > QUOTED_BEFORE, len(line_end) > QUOTED_AFTER
    return Evidence(
        line=f"{'... ' * cut_before}{line}{' ...' * cut_after}",
        line_number=block.first_line + text.count(b"\n", 0, start),
        # The bar keeps a space that stands next to the match.
        before=readable(before + b"|")[-READ_BEFORE - 1 : -1],
        matched=readable(text[start:end]),
        after=readable(b"|" + after)[1 : READ_AFTER + 1],
        surroundings=_surroundings(text, start),
    )


def _surroundings(text: bytes, start: int) -> bytes:
    """They end with a line or a word, since a version that is cut in two would be misread."""
    end = start + AHEAD
    if end < len(text):
        cuts = (text.rfind(mark, start + READ_AFTER, end) for mark in (b"\n", b" "))
        end = next((cut for cut in cuts if cut > 0), end)
    return text[max(start - BEHIND, 0) : end]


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
