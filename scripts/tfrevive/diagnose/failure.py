"""Lets a step that has failed explain itself from its own log."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from tfrevive.core.errors import Finding, errors_in

MOST_SHOWN = 3

Fitter = Callable[[Sequence[Finding]], Sequence[Finding]]
_fitter: ContextVar[Fitter] = ContextVar("fitter", default=list)


@contextmanager
def cures_fitted_by(fitter: Fitter) -> Iterator[None]:
    """The routes belong to a higher layer than the steps that fail, so a workflow lends them."""
    token = _fitter.set(fitter)
    try:
        yield
    finally:
        _fitter.reset(token)


def faults_in(log: Path, start: int = 0) -> list[Finding]:
    """The known errors, or failing those the first line that states an unknown one."""
    # Only a failure should pay for loading the faults.
    from tfrevive.diagnose.explain import explain_file

    findings = explain_file(log, start) if log.exists() else []
    return errors_in(findings) or [finding for finding in findings if finding.severity == "info"]


def explained(faults: Sequence[Finding]) -> str:
    unknown = "This is no known fault. Look for the first ERROR in the log."
    return "\n".join(map(str, _fitter.get()(faults[:MOST_SHOWN]))) or unknown
