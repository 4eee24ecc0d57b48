"""The task that explains a log."""

from pathlib import Path
from typing import BinaryIO

from tfrevive.core.findings import Finding
from tfrevive.diagnose.explain import explain_file, explain_stream


def explain(log: Path | BinaryIO) -> list[Finding]:
    return explain_file(log) if isinstance(log, Path) else explain_stream(log, "Standard input")
