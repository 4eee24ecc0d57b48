"""The task that explains a log, and the same help for a build that fails.

The imports are inside the functions. Most logs need no routes, and most builds do not fail.
"""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from typing import TYPE_CHECKING, BinaryIO

from tfrevive.catalog.model import Target
from tfrevive.core.console import say, show, show_json
from tfrevive.core.errors import BadInput, Finding, errors_in
from tfrevive.core.folders import user_path
from tfrevive.diagnose.failure import cures_fitted_by
from tfrevive.workflows.options import Options

if TYPE_CHECKING:
    from tfrevive.routes.model import Context


def explain(options: Options) -> None:
    from tfrevive.diagnose.explain import Diagnosis, explain_file, explain_stream

    if not options.log:
        cure = "Name one: --log build.log, or --log - for a pipe."
        raise BadInput("There is no log to explain.", cure)
    if options.log == "-":
        findings = explain_stream(_standard_input(), "Standard input")
    else:
        findings = explain_file(user_path(options.log))
    if any(isinstance(finding, Diagnosis) and finding.clues for finding in findings):
        findings = _fitted(findings, options.context, None)
    if options.json:
        show_json({"findings": [asdict(finding) for finding in findings]})
    else:
        verdict = [] if errors_in(findings) else ["This log shows no known fault."]
        show("\n\n".join([*verdict, *map(str, findings)]))


def explaining_failures(target: Target, context: "Context") -> AbstractContextManager[None]:
    """Within the block, a step that fails gives cures that fit `target`."""
    return cures_fitted_by(lambda faults: _fitted(faults, context, target))


def _fitted(
    findings: Sequence[Finding], context: "Context", failed: Target | None
) -> list[Finding]:
    from tfrevive.doctor.cures import fitted

    return fitted(findings, context, failed)


def _standard_input() -> BinaryIO:
    if sys.stdin is None:
        raise BadInput("Standard input is closed.", "Pipe the log in, or name its file.")
    if sys.stdin.isatty():
        say("Paste the log, then press Ctrl-D on a line of its own.")
    return sys.stdin.buffer
