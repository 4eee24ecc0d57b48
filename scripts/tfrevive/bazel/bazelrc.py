"""Keeps the plan's flags in marked lines of an rc file, and leaves every other line alone."""

import difflib
from collections.abc import Sequence
from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.errors import BadInput
from tfrevive.core.files import write_atomically

MARK = "# managed by tf-revive"
LARGEST_FILE = 1 << 20


def patch_bazelrc(file: Path, lines: Sequence[str]) -> None:
    """Bring the marked lines up to date, and show the diff if anything changed."""
    if file.exists() and file.stat().st_size > LARGEST_FILE:
        raise BadInput(f"{file} is over the 1 MiB limit.", "Move it away, or shorten it.")
    old = file.read_bytes().decode("utf-8", "surrogateescape") if file.exists() else ""
    new = patched(old, lines, file)
    if new != old:
        write_atomically(file, new.encode("utf-8", "surrogateescape"))
        name = str(file)
        diff = difflib.unified_diff(old.splitlines(), new.splitlines(), name, name, lineterm="")
        say("\n".join(diff))


def patched(text: str, lines: Sequence[str], file: Path) -> str:
    if "\0" in text:
        raise BadInput(f"{file} is not UTF-8 text.", "Save it again as UTF-8.")
    # Bazel would take a byte-order mark for part of the first line's command.
    old = text.lstrip("\ufeff").split("\n")
    own = [line for line in old if not line.rstrip().endswith(MARK)]
    # Ours go first, so that a user's line can add to them and any conflict is noticed, not hidden.
    return "\n".join([*(f"{line}  {MARK}" for line in lines), *own])
