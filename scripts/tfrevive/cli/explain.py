"""The task that explains a log."""

import sys
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, BinaryIO

from tfrevive.core.console import say, show, show_json
from tfrevive.core.errors import BadInput
from tfrevive.core.findings import Finding, errors_in
from tfrevive.core.folders import user_path
from tfrevive.workflows import explain as workflows

if TYPE_CHECKING:
    from tfrevive.doctor.practice import Practice


def explain(log: str | None, as_json: bool) -> None:
    if not log:
        raise BadInput(
            "There is no log to explain.", "Name one: --log build.log, or --log - for a pipe."
        )
    findings = workflows.explain(_standard_input() if log == "-" else user_path(log), _practice)
    if as_json:
        show_json({"findings": [asdict(finding) for finding in findings]})
    else:
        # A log can hold characters that the terminal's encoding lacks.
        encoding = sys.stdout.encoding or "utf-8"
        show(_report(findings).encode(encoding, errors="backslashreplace").decode(encoding))


def _practice() -> "Practice":
    # Most logs need no routes.
    from tfrevive.cli.doctor import practice_of
    from tfrevive.cli.options import Options

    return practice_of(Options())


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise BadInput("Standard input is closed.", "Pipe the log in, or name its file.")
    if sys.stdin.isatty():
        say("Paste the log, then press Ctrl-D on a line of its own.")
    return sys.stdin.buffer


def _report(findings: Sequence[Finding]) -> str:
    verdict = [] if errors_in(findings) else ["This log shows no known fault."]
    return "\n\n".join([*verdict, *map(str, findings)])
