"""Checksums, locks, and writes that are either complete or absent."""

import hashlib
import itertools
import json
import os
import shutil
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfrevive.core.console import say

CHUNK = 1 << 20
LOCKS = ".locks"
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
    for name, entry in walk(root, lambda folder: folder.name not in NOT_SOURCE, prefix):
        if entry.is_file(follow_symlinks=False):
            status = entry.stat()
            found[name] = (status.st_size, status.st_mtime_ns)
    return found


def walk(
    root: Path, enters: Callable[[os.DirEntry[str]], bool] = bool, prefix: str = ""
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every entry with its relative path, a folder before its content. No link is followed."""
    for entry in list(os.scandir(root / prefix)):
        yield prefix + entry.name, entry
        if entry.is_dir(follow_symlinks=False) and enters(entry):
            yield from walk(root, enters, f"{prefix}{entry.name}/")


def make_writable(folder: Path) -> Path:
    """A copy has the modes of its original, which can be read-only."""
    for path in itertools.chain([folder], (Path(entry) for _, entry in walk(folder))):
        if not (mode := path.lstat().st_mode) & stat.S_IWUSR:
            path.chmod(mode | stat.S_IWUSR)
    return folder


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


def copy_once(source: Path, destination: Path, sha256: str | None = None) -> bool:
    """Copy unless the destination exists, which it never does in part or with another `sha256`.

    Returns whether it exists now.
    """
    if not destination.exists():
        destination.parent.mkdir(parents=True, exist_ok=True)
        partial = beside(destination, f".{os.getpid()}.partial")
        try:
            shutil.copyfile(source, partial)
            if not sha256 or sha256_of(partial) == sha256:
                partial.replace(destination)
        finally:
            partial.unlink(missing_ok=True)
    return destination.exists()


def json_bytes(value: object) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json_bytes(value))


def read_json(path: Path) -> Any:
    """None for a file that is missing or damaged, as after a power cut."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError, RecursionError):
        return None


def remove_tree(folder: Path) -> None:
    """Remove a folder, read-only parts included. Only `ownership` may decide on that."""
    shutil.rmtree(folder, ignore_errors=True)
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(stat.S_IRWXU)
    if folder.exists():
        shutil.rmtree(folder)


@contextmanager
def locked(path: Path, stop: threading.Event | None = None) -> Iterator[None]:
    """Keep other runs away from `path`. Setting `stop` ends the wait of a worker thread."""
    # `plan` takes no lock, and should not pay for the import.
    import filelock

    folder = path.parent / LOCKS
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


@contextmanager
def holding(folder: Path, wait: bool = True) -> Iterator[bool]:
    """Keep other runs out of a folder, whichever cache they use. It leaves no file there.

    Yields whether this run has it, which it always does if it waits.
    """
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield take_lock(handle, folder, wait=wait)
    finally:
        os.close(handle)


def take_lock(handle: int, place: Path, shared: bool = False, wait: bool = True) -> bool:
    """Returns whether it was taken. It is held until `handle` is closed."""
    import fcntl

    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(handle, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        if not wait:
            return False
        say(f"Waiting for another run to finish with {place}")
        fcntl.flock(handle, kind)
    return True
