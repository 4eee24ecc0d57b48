"""The one type in which rules and checks report."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from tfrevive.core.console import with_program

Severity = Literal["error", "warning", "info"]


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
