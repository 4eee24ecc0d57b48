"""The TOML files beside this module, as typed faults. docs/troubleshooting/ lists the keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import get_args

from tfrevive.core.errors import BadInput, suggest
from tfrevive.core.findings import Severity
from tfrevive.core.table import Table, read_toml
from tfrevive.diagnose.signs import Sign, parse_sign

_KEYS = (
    *("severity", "example", "cause", "cure", "signs", "verbatim"),
    *("reads", "follows", "symptom", "cleared-by"),
)
_SEVERITIES: dict[str, Severity] = {name: name for name in get_args(Severity)}


@dataclass(frozen=True, kw_only=True)
class Fault:
    id: str
    topic: str
    severity: Severity
    example: str
    cause: str
    cure: str
    signs: tuple[Sign, ...]
    verbatim: tuple[bytes, ...]
    """Phrases in scripts that squeezing would erase, sought exactly as they are."""
    reads: tuple[str, ...]
    follows: tuple[str, ...]
    """The faults that can lead to this one."""
    symptom: bool
    """Nearly any fault can lead to this one."""
    cleared_by: tuple[Sign, ...]


@dataclass(frozen=True)
class Stage:
    """One file of faults, and one page of the manual."""

    name: str
    topic: str
    about: str


@dataclass(frozen=True)
class Knowledge:
    faults: Mapping[str, Fault]
    versions: Mapping[str, tuple[str, ...]]
    """For each kind of version, expressions whose first group reads it from readable text."""
    stages: tuple[Stage, ...] = ()


@cache
def load_knowledge(folder: Path = Path(__file__).parent) -> Knowledge:
    readers = read_toml(folder / "versions.toml")
    versions = {name: readers.texts(name) for name in readers.values}
    faults: dict[str, Fault] = {}
    entries, stages = {}, []
    for file in sorted(folder.glob("faults/*.toml")):
        top = read_toml(file).allow(("topic", "about", "fault"))
        about = _prose(top.get("about", str) or "")
        stages.append(Stage(file.stem.lstrip("0123456789-"), top.need("topic", str), about))
        listed = top.table("fault")
        for name in listed.values:
            if name in faults:
                raise listed.mistake(name, "is defined twice", "Merge the two entries.")
            entries[name] = listed.table(name).allow(_KEYS)
            faults[name] = _fault(name, top.need("topic", str), entries[name])
    for entry in entries.values():
        for key, known in (("follows", faults), ("reads", versions)):
            for name in entry.texts(key):
                if name not in known:
                    raise entry.mistake(key, f"names the unknown {name!r}", suggest(name, known))
    try:
        TopologicalSorter({name: fault.follows for name, fault in faults.items()}).prepare()
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise BadInput(f"Faults follow each other in a circle: {circle}.", "Break it.") from error
    return Knowledge(faults, versions, tuple(stages))


def _fault(name: str, topic: str, entry: Table) -> Fault:
    severity = entry.get("severity", str) or "error"
    if severity not in _SEVERITIES:
        raise entry.mistake("severity", f"is {severity!r}", suggest(severity, _SEVERITIES))
    return Fault(
        id=name,
        topic=topic,
        severity=_SEVERITIES[severity],
        example=entry.need("example", str).strip(),
        cause=_prose(entry.need("cause", str)),
        cure=_prose(entry.need("cure", str)),
        signs=_signs(entry, "signs"),
        verbatim=tuple(phrase.encode() for phrase in entry.texts("verbatim")),
        reads=entry.texts("reads"),
        follows=entry.texts("follows"),
        symptom=entry.get("symptom", bool) or False,
        cleared_by=_signs(entry, "cleared-by"),
    )


def _prose(text: str) -> str:
    return " ".join(text.split())


def _signs(entry: Table, key: str) -> tuple[Sign, ...]:
    signs = []
    for written in entry.texts(key):
        try:
            signs.append(parse_sign(written))
        except ValueError as error:
            raise entry.mistake(key, f"has {written!r}", f"That sign {error}.") from error
    return tuple(signs)
