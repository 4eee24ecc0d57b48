"""The .pth files with which an environment's Python is set up as it starts."""

from pathlib import Path


def add_at_start_up(file: Path, line: str) -> None:
    """`line` is a folder to search, or an import to run. A file that is there is left as it is."""
    if not file.exists():
        file.write_text(f"{line}\n", "utf-8")
