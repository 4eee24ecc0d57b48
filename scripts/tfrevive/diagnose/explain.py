"""Log -> findings, with root causes before their consequences."""

import io
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import BinaryIO

from tfrevive.core.console import with_program
from tfrevive.core.errors import BadInput, Finding
from tfrevive.diagnose.evidence import Clues, clues_around, clues_for
from tfrevive.diagnose.knowledge import Fault, Sign, load_knowledge
from tfrevive.diagnose.matcher import Matcher, Sighting
from tfrevive.diagnose.reader import Block, blocks, refuse_other_formats, skip

HEAD = 4096

EMPTY_LOG = Finding(
    "empty-log",
    "warning",
    "The log is empty.",
    "Bazel and TensorFlow write to standard error. Keep that too: COMMAND 2>&1 | tee build.log",
)


@dataclass(frozen=True, kw_only=True)
class Diagnosis(Finding):
    line: str
    line_number: int
    versions: Mapping[str, str] = field(hash=False)
    follows: str | None
    """The id of the finding that probably led to this one."""
    source: str | None = None
    """For a failure with no known cause, the file and line that it blames, as FILE:LINE."""
    clues: Clues = field(default_factory=dict, hash=False)
    """What the whole log says of the release and the machine, if the cure depends on that."""

    def __str__(self) -> str:
        rows = [f"{self.severity} [{self.id}]: {self.cause}"]
        rows.append(f"line {self.line_number}: {self.line}")
        if self.source:
            rows.append("It lies in {}, at line {}.".format(*self.source.rsplit(":", 1)))
        if self.versions:
            rows.append("read there: " + ", ".join(map(" ".join, self.versions.items())))
        if self.follows:
            rows.append(f"This probably follows from [{self.follows}]; cure that first.")
        return "\n  ".join([*rows, with_program(self.cure)])


def explain_file(path: Path, start: int = 0) -> list[Finding]:
    """Explain a log from the byte offset `start`. Line numbers count from the file's beginning."""
    try:
        with path.open("rb") as stream:
            if start:
                return _explain(blocks(stream, first_line=skip(stream, start)))
            return explain_stream(stream, str(path))
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}.", "Check the path.") from error


def explain_stream(stream: BinaryIO, name: str) -> list[Finding]:
    head = stream.read(HEAD)
    refuse_other_formats(head, name)
    if len(head) < HEAD and not head.strip():
        return [EMPTY_LOG]
    return _explain(blocks(stream, head))


def explain_text(text: str) -> list[Finding]:
    return _explain(blocks(io.BytesIO(text.encode(errors="replace"))))


@cache
def _matcher() -> Matcher:
    knowledge = load_knowledge()
    landmarks = (_landmark(number, sign) for number, sign in enumerate(knowledge.landmarks))
    return Matcher([*knowledge.faults.values(), *landmarks])


def _landmark(number: int, sign: Sign) -> Fault:
    """A place to read clues at. It is sought as a fault is, and never reported."""
    return Fault(
        id=f"landmark {number}",
        topic="",
        severity="warning",
        example="",
        cause="",
        cure="",
        signs=(sign,),
        verbatim=(),
        reads=(),
        follows=(),
        symptom=False,
        cleared_by=(),
    )


def _explain(log: Iterable[Block]) -> list[Finding]:
    knowledge, seen = load_knowledge(), _matcher().sightings(log)
    # A failure with no known cause is not worth a word once it has been put right.
    sightings = [
        each
        for each in seen
        if each.fault.id in knowledge.faults
        and not (each.cleared and each.fault.severity == "info")
    ]
    standing = {each.fault.id: each for each in sightings if not each.cleared}
    if any(each.fault.severity == "error" for each in standing.values()):
        sightings = [each for each in sightings if each.fault.severity != "info"]
    ordered: dict[str, Finding] = {}
    places = [each.evidence for each in (*sorted(sightings, key=_urgency), *seen)]
    needs_clues = any(each.fault.fit or each.fault.also for each in sightings)
    clues = clues_around(knowledge.clues, places) if needs_clues else {}

    def add(sighting: Sighting) -> None:
        if sighting.fault.id not in ordered:
            roots = [each for name, each in standing.items() if name in sighting.fault.follows]
            for root in roots:
                add(root)
            ordered[sighting.fault.id] = _diagnosis(sighting, roots[0] if roots else None, clues)

    for sighting in sorted(sightings, key=_urgency):
        add(sighting)
    return list(ordered.values())


def _urgency(sighting: Sighting) -> tuple[bool, bool]:
    """An `info` is a failure with no known cause, so it matters more than a warning."""
    return sighting.cleared or sighting.fault.severity == "warning", sighting.fault.symptom


def _diagnosis(sighting: Sighting, root: Sighting | None, general: Clues) -> Diagnosis:
    fault, evidence = sighting.fault, sighting.evidence
    readers = load_knowledge().versions
    clues = clues_for(load_knowledge().clues, evidence, general) if fault.fit or fault.also else {}
    return Diagnosis(
        id=fault.id,
        severity="warning" if sighting.cleared else fault.severity,
        cause=fault.cause + " Later lines show that this was put right." * sighting.cleared,
        cure=fault.cure_for(clues),
        line=evidence.line,
        line_number=evidence.line_number,
        versions=evidence.versions({name: readers[name] for name in fault.reads}),
        follows=root.fault.id if root else None,
        source=sighting.source,
        clues=clues,
    )
