"""Checksums, locks, and writes that are either complete or absent."""

import hashlib
import json
import os
import shutil
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from tfrevive.core.console import say

CHUNK = 1 << 20
NOT_SOURCE = ("__pycache__", ".git")


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK):
            digest.update(chunk)
    return digest.hexdigest()


def fingerprint(*values: object) -> str:
    """A short name for some plain data."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def listing(root: Path, prefix: str = "") -> dict[str, tuple[int, int]]:
    """The size and date of each plain file in a source tree, by relative path."""
    found = {}
    for entry in os.scandir(root / prefix):
        if entry.is_file(follow_symlinks=False):
            status = entry.stat()
            found[prefix + entry.name] = (status.st_size, status.st_mtime_ns)
        elif entry.is_dir(follow_symlinks=False) and entry.name not in NOT_SOURCE:
            found |= listing(root, f"{prefix}{entry.name}/")
    return found


def disk_usage(path: Path) -> int:
    inside = (os.path.join(parent, name) for parent, _, names in os.walk(path) for name in names)
    return sum(os.lstat(file).st_blocks * 512 for file in (str(path), *inside))


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def write_atomically(path: Path, data: bytes) -> None:
    """Replace the file's content, writing through a symbolic link and keeping the mode."""
    path = path.resolve()
    partial = beside(path, f".{os.getpid()}.partial")
    try:
        partial.write_bytes(data)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def copy_once(source: Path, destination: Path) -> None:
    """Copy unless the destination exists, which it never does in part."""
    if not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        partial = beside(destination, f".{os.getpid()}.partial")
        try:
            shutil.copyfile(source, partial).replace(destination)
        finally:
            partial.unlink(missing_ok=True)


def write_json(path: Path, value: object) -> None:
    write_atomically(path, (json.dumps(value, indent=2) + "\n").encode())


def remove_tree(folder: Path) -> None:
    """Remove a folder if it exists, read-only parts included."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    if folder.exists():
        shutil.rmtree(folder)


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An empty folder, gone afterwards. The caller holds a lock that covers its name."""
    remove_tree(folder)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        remove_tree(folder)


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path to fill. It takes the destination's name only if the block finishes."""
    with scratch(beside(destination, ".partial")) as folder:
        yield folder / "new"
        (folder / "new").rename(destination)


@contextmanager
def locked(path: Path, stop: threading.Event | None = None) -> Iterator[None]:
    """Keep other runs away from `path`. Setting `stop` ends the wait of a worker thread."""
    folder = path.parent / ".locks"
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / path.name)
    announced = False
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.2)
        except filelock.Timeout:
            if stop and stop.is_set():
                raise KeyboardInterrupt from None
            if not announced:
                say(f"Waiting for another run to finish with {path}")
                announced = True
    try:
        yield
    finally:
        lock.release()
