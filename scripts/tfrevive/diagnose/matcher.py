"""Finds the first sign of each fault, in one pass over a log."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from tfrevive.diagnose.evidence import (
    FURTHEST,
    Evidence,
    announces,
    error_after,
    evidence_at,
    place_in,
)
from tfrevive.diagnose.knowledge import Fault, Sign
from tfrevive.diagnose.normalise import unsqueezed_position
from tfrevive.diagnose.reader import Block
from tfrevive.diagnose.search import finder

BLOCKS_BETWEEN_NARROWINGS = 16
UNRECOGNISED = "unrecognised-failure"


@dataclass(frozen=True)
class Sighting:
    fault: Fault
    place: tuple[int, int]
    """The block's number, and the position in it."""
    evidence: Evidence
    cleared: bool = False
    """The log goes on to show that it was put right."""
    source: str | None = None
    """For a failure with no known cause, the file and line that it blames."""


class Matcher:
    def __init__(self, faults: Iterable[Fault]) -> None:
        self._faults = list(faults)
        signs_at: dict[bytes, list[tuple[Fault, Sign, bool]]] = {}
        self._verbatim: list[tuple[Fault, bytes]] = []
        for fault in self._faults:
            self._verbatim += [(fault, phrase) for phrase in fault.verbatim]
            for clears, signs in ((False, fault.signs), (True, fault.cleared_by)):
                for sign in signs:
                    for opening in sorted(sign.openings):
                        signs_at.setdefault(opening, []).append((fault, sign, clears))
        self._find = finder(list(signs_at))
        self._signs_at = list(signs_at.values())

    def sightings(self, blocks: Iterable[Block]) -> list[Sighting]:
        """One for each fault seen, in the log's order."""
        seen: dict[str, Sighting] = {}
        standing: set[str] = set()
        matcher, announced = self, False
        for number, block in enumerate(blocks):
            if number and number % BLOCKS_BETWEEN_NARROWINGS == 0:
                matcher = matcher._narrowed(standing)
            spans = matcher._match(block, standing) | matcher._match_verbatim(block, standing)
            for name, (fault, start, end) in spans.items():
                seen[name] = Sighting(fault, (number, start), evidence_at(block, start, end))
            if announced or UNRECOGNISED in spans:
                at = spans[UNRECOGNISED][1] if UNRECOGNISED in spans else None
                seen[UNRECOGNISED], announced = _at_the_error(seen[UNRECOGNISED], block, at)
        found = (replace(each, cleared=name not in standing) for name, each in seen.items())
        return sorted(found, key=lambda sighting: sighting.place)

    def _narrowed(self, standing: set[str]) -> "Matcher":
        """Stop seeking faults that are settled: a huge log is often one of them, repeated."""
        rest = [fault for fault in self._faults if fault.cleared_by or fault.id not in standing]
        if any(fault.severity == "error" for fault in set(self._faults) - set(rest)):
            # Beside an error, notes are not reported.
            rest = [fault for fault in rest if fault.severity != "info"]
        return self if len(rest) == len(self._faults) else Matcher(rest)

    def _match(self, block: Block, standing: set[str]) -> dict[str, tuple[Fault, int, int]]:
        """The faults that arise in this block. `standing` holds those seen and not yet cleared."""
        matches = {}
        squeezed, searched = block.squeezed, block.searched
        for opening, start, _ in self._find(squeezed):
            for fault, sign, clears in self._signs_at[opening]:
                if (fault.id in standing) != clears:
                    continue
                if (match := sign.expression.match(squeezed, start)) and start in searched:
                    if clears:
                        standing.remove(fault.id)
                    else:
                        standing.add(fault.id)
                        matches[fault.id] = fault, start, match.end() - 1
        return {
            name: (
                fault,
                unsqueezed_position(block.text, first),
                unsqueezed_position(block.text, last) + 1,
            )
            for name, (fault, first, last) in matches.items()
        }

    def _match_verbatim(
        self, block: Block, standing: set[str]
    ) -> dict[str, tuple[Fault, int, int]]:
        spans = {}
        for fault, phrase in self._verbatim:
            # Looking for one byte is many times faster, and rules out nearly every block.
            if fault.id not in standing and phrase[0] in block.text and phrase in block.text:
                start = block.text.index(phrase)
                standing.add(fault.id)
                spans[fault.id] = fault, start, start + len(phrase)
        return spans


def _at_the_error(sighting: Sighting, block: Block, start: int | None) -> tuple[Sighting, bool]:
    """Also whether the error may lie in the next block. In that one, there is no `start`."""
    if start is not None and not announces(sighting.evidence):
        return replace(sighting, source=place_in(sighting.evidence)), False
    if found := error_after(block, start or 0):
        return replace(sighting, evidence=found[0], source=found[1]), False
    near_the_end = start is not None and start + FURTHEST > len(block.text)
    return replace(sighting, source=place_in(sighting.evidence)), near_the_end
