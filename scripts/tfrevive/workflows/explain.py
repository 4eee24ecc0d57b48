"""The task that explains a log, and the same help for a build that fails."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from tfrevive.core.findings import Finding
from tfrevive.diagnose.failure import cures_fitted_by

if TYPE_CHECKING:
    from tfrevive.catalog.model import Target
    from tfrevive.doctor.practice import Practice

# The imports are inside the functions. Most logs need no routes, and most builds do not fail.


def explain(
    log: Path | BinaryIO, practice: "Callable[[], Practice] | None" = None
) -> list[Finding]:
    """`practice` says where the advice is given. It is called only if a cure needs the routes."""
    from tfrevive.diagnose.explain import Diagnosis, explain_file, explain_stream

    findings = explain_file(log) if isinstance(log, Path) else explain_stream(log, "Standard input")
    if any(isinstance(finding, Diagnosis) and finding.clues for finding in findings):
        return _fitted(findings, practice or _usual_practice, None)
    return findings


def explaining_failures(
    target: "Target", practice: "Callable[[], Practice]"
) -> AbstractContextManager[None]:
    """Within the block, a step that fails gives cures that fit `target`."""
    return cures_fitted_by(lambda faults: _fitted(faults, practice, target))


def _fitted(
    findings: Sequence[Finding], practice: "Callable[[], Practice]", failed: "Target | None"
) -> list[Finding]:
    from tfrevive.doctor.cures import fitted

    return fitted(findings, practice(), failed)


def _usual_practice() -> "Practice":
    from tfrevive.catalog.load import load_catalog
    from tfrevive.workflows.doctor import practice_here

    return practice_here(load_catalog(None), "invoke", None)
