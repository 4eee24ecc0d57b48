"""Adds files to a mirror's folder, and to its list."""

from collections.abc import Mapping
from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import copy_once, holding, sha256_of, write_json
from tfrevive.core.ownership import set_aside
from tfrevive.toolchain.mirror_list import FORMAT, MANIFEST, listed_in


def open_mirror(mirror: Path) -> None:
    """Make the folder if need be, and refuse one whose list cannot be read."""
    if mirror.exists() and not mirror.is_dir():
        raise BadInput(f"{mirror} is not a folder.", "Name a folder with --to.")
    mirror.mkdir(parents=True, exist_ok=True)
    listed_in(mirror)


def add_files(files: Mapping[str, Path], mirror: Path) -> None:
    """The caller has just verified `files`."""
    open_mirror(mirror)
    # Two runs would each write a list that lacks the other's files.
    with holding(mirror):
        _add_files(files, mirror)


def _add_files(files: Mapping[str, Path], mirror: Path) -> None:
    checksums = listed_in(mirror)
    try:
        for name, file in files.items():
            checksum, copy = sha256_of(file), mirror / name
            if copy.exists() and (other := sha256_of(copy)) != checksum:
                kept = set_aside(copy, f".{other[:8]}.rejected")
                say(f"    The mirror had another {name}. That one is now {kept.name}")
            if not copy_once(file, copy, checksum):
                raise ReviveError(f"{name} was damaged on its way to {mirror}.", "Check that disk.")
            checksums[name] = checksum
    finally:
        write_json(mirror / MANIFEST, {"format": FORMAT, "files": dict(sorted(checksums.items()))})
