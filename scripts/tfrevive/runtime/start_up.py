"""The files that tf-revive itself adds to a virtualenv, such as those that Python runs at start."""

from pathlib import Path

from tfrevive.runtime.distributions import OWN_FOLDER, record_row


def add_at_start_up(file: Path, line: str) -> None:
    """`line` is a folder to search, or an import to run. `file` is in site-packages."""
    write_own(file.parents[3], file, f"{line}\n".encode())


def write_own(venv: Path, file: Path, data: bytes, mode: int = 0o644) -> None:
    """Its checksum is noted, so that a later installation can tell whether it has been edited."""
    record = venv / OWN_FOLDER / "RECORD"
    record.parent.mkdir(parents=True, exist_ok=True)
    name = str(file.relative_to(venv))
    rows = record.read_text("utf-8").splitlines(keepends=True) if record.exists() else []
    # In a draft, each can be a hard link to a file of the environment that is in use.
    for path in (file, record):
        path.unlink(missing_ok=True)
    file.write_bytes(data)
    file.chmod(mode)
    others = (row for row in rows if not row.startswith(f"{name},"))
    record.write_text("".join([*others, record_row(name, data)]), "utf-8")
