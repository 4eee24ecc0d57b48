"""How a fault is told, with its cause and its cure: raised as an error, or listed as a finding."""

import difflib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from tfrevive.core.console import with_program

_DOTTED = re.compile(r"(.*?)(\d{1,9}(?:\.\d{1,9})+)(.*)")
_WHOLE = re.compile(r"(.*?)(\d{1,9})()")

Severity = Literal["error", "warning", "info"]


class ReviveError(Exception):
    """A step or a check failed. `cause` says what happened and `cure` what to do next."""

    exit_code = 1

    def __init__(self, cause: str, cure: str, can_force: bool = False) -> None:
        super().__init__(cause, cure)
        self.cause = cause
        self.cure = cure
        self.can_force = can_force
        """Whether --force would go on. Only a task that has that flag offers it."""

    def __str__(self) -> str:
        return f"{self.cause}\n{with_program(self.cure)}"


class BadInput(ReviveError):
    """An option or a file is wrong, or the plan was refused."""

    exit_code = 2


def did_you_mean(word: str, valid: Iterable[str]) -> str:
    """A question and a space, or nothing if no name is near."""
    nearest = " or ".join(f"'{name}'" for name in nearest_names(word, valid))
    return f"Did you mean {nearest}? " if nearest else ""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The cure for a name or a version that is not among `valid`."""
    choices = in_order(valid)
    return f"{did_you_mean(word, choices)}Choose from: {', '.join(choices)}."


class _Numbered(NamedTuple):
    """`official-2.14-cpu` has the stem `official-`, the number (2, 14) and the variant `-cpu`."""

    name: str
    stem: str
    number: tuple[int, ...]
    variant: str


def in_order(names: Iterable[str]) -> list[str]:
    """Alphabetical, except that 3.8 comes before 3.11."""
    return sorted(set(names), key=lambda name: re.sub(r"\d+", lambda m: m[0].zfill(12), name))


def nearest_names(word: str, valid: Iterable[str]) -> list[str]:
    """The nearest first. A version can have two: the one below it and the one above."""
    word, choices = word.strip().lower(), in_order(valid)
    asked = _numbered(word)
    by_number = _neighbours(asked, choices) if asked else []
    if by_number and asked and (len(asked.number) > 1 or not asked.stem):
        return by_number
    # A name that was only cut short is completed to the first that it could be.
    completed = [choice for choice in choices if word and choice.startswith(word)]
    return completed[:1] or by_number or _spelt_like(word, choices)


def _spelt_like(word: str, choices: Sequence[str]) -> list[str]:
    close = difflib.get_close_matches(word, choices, n=5, cutoff=0.5)
    return sorted(close, key=lambda choice: -_shared(word, choice))[:1]


def _shared(first: Sequence[object], second: Sequence[object]) -> int:
    """The length of the beginning that they have in common."""
    differing = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differing, min(len(first), len(second)))


def _numbered(name: str) -> _Numbered | None:
    if not (match := _DOTTED.fullmatch(name) or _WHOLE.fullmatch(name)):
        return None
    stem = "" if match[1] == "v" else match[1]
    return _Numbered(name, stem, tuple(map(int, match[2].split("."))), match[3])


def _neighbours(asked: _Numbered, choices: Sequence[str]) -> list[str]:
    def distance(other: _Numbered) -> list[int]:
        return [abs(a - b) for a, b in zip(asked.number, other.number, strict=False)]

    numbered = list(filter(None, map(_numbered, choices)))
    family = [offer for offer in numbered if offer.stem == asked.stem]
    if not family and len(asked.number) > 1:
        # A bare version, or a misspelt stem, among names such as `official-2.14`.
        dotted = [offer for offer in numbered if len(offer.number) > 1]
        stems = _spelt_like(asked.stem, [offer.stem for offer in dotted])
        family = [offer for offer in dotted if offer.stem in stems or not stems]
    series = max((_shared(asked.number, offer.number) for offer in family), default=0)
    family = [offer for offer in family if _shared(asked.number, offer.number) == series]
    family = [offer for offer in family if offer.variant == asked.variant] or family
    family.sort(key=lambda offer: offer.number)
    if series == len(asked.number):
        return [offer.name for offer in family[:1]]
    below = [offer for offer in family if offer.number < asked.number]
    pair = [*below[-1:], *family[len(below) :][:1]]
    return [offer.name for offer in sorted(pair, key=lambda offer: distance(offer)[: series + 1])]


@dataclass(frozen=True)
class Finding:
    id: str
    severity: Severity
    cause: str
    cure: str = ""

    def __str__(self) -> str:
        headline = f"{self.severity} [{self.id}]: {self.cause}"
        return f"{headline}\n  {with_program(self.cure)}" if self.cure else headline


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def as_warnings(findings: Iterable[Finding]) -> list[Finding]:
    """What --force makes of errors."""
    return [
        replace(finding, severity="warning") if finding.severity == "error" else finding
        for finding in findings
    ]
