"""Which files of a folder are source, and a copy of them that leads nowhere back."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from tfrevive.catalog.model import CONFIGURE_RC
from tfrevive.core.files import LOCKS, NOT_SOURCE, make_writable, walk
from tfrevive.core.folders import TAG, Cache
from tfrevive.core.ownership import LEDGER, Status, status_of

# What a copy was made from, and the size and date of each file as it was made.
MANIFEST = ".tf-revive-source.json"
_NEVER = {*NOT_SOURCE, CONFIGURE_RC, MANIFEST, LEDGER, LOCKS}
# Someone who works inside a checkout leaves caches, environments, mirrors and results there.
_SIGNS = (TAG, "pyvenv.cfg", "tf-revive-environment.json", "tf-revive-mirror.json")
_RESULTS = ("*/*.sha256", "*/unproven/*.sha256", "*/smoke.log")


def source_files(root: Path, cache: Cache | None = None) -> dict[str, Status]:
    """The status that each file and link has in a copy."""
    return {name: status for name, status in _entries(root, cache) if status is not None}


def copy_source(root: Path, new: Path, cache: Cache) -> Path:
    new.mkdir()
    for name, status in _entries(root, cache):
        if status is None:
            (new / name).mkdir()
        elif isinstance(status, str):
            (new / name).symlink_to(status)
        else:
            shutil.copy2(root / name, new / name)
    return make_writable(new)


def _entries(root: Path, cache: Cache | None) -> Iterator[tuple[str, Status | None]]:
    """A folder has no status."""
    root = root.resolve()
    ours = {str(folder) for folder in (root / "dist", *(cache.folders if cache else ()))}

    def is_source_folder(entry: os.DirEntry[str]) -> bool:
        if entry.name in _NEVER or entry.path in ours:
            return False
        if entry.name == "dist" and any(any(Path(entry).glob(it)) for it in _RESULTS):
            return False
        return not any(os.path.exists(f"{entry.path}/{sign}") for sign in _SIGNS)

    for name, entry in walk(root, is_source_folder):
        if entry.is_dir(follow_symlinks=False):
            if is_source_folder(entry):
                yield name, None
        elif entry.name in _NEVER:
            continue
        elif entry.is_symlink():
            if not entry.name.startswith("bazel-"):
                yield name, _link(Path(entry), root)
        elif entry.is_file():
            yield name, status_of(entry)


def _link(link: Path, root: Path) -> Status:
    """Whatever writes through the copy of a link must not reach the original's files."""
    text, real = os.readlink(link), Path(os.path.realpath(link))
    if not real.is_relative_to(root):
        return status_of(real) if real.is_file() else str(real)
    leaves = os.path.normpath(link.parent.relative_to(root) / text).startswith(("/", "../"))
    return os.path.relpath(real, link.parent) if leaves else text
