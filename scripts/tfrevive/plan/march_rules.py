"""Notices a misspelt CPU name before any compiler has been downloaded."""

from collections.abc import Iterator

from tfrevive.catalog.model import Target
from tfrevive.core.errors import suggest
from tfrevive.core.findings import Finding
from tfrevive.machine.march import march_names


def check_march(target: Target) -> Iterator[Finding]:
    """Only a warning, since a later compiler of the user's own knows more names."""
    if target.march not in march_names():
        cause = f"'{target.march}' is not a CPU name that GCC 12 knows."
        yield Finding("march-unknown", "warning", cause, suggest(target.march, march_names()))
