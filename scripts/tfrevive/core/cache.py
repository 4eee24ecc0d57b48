"""Makes the cache's folders, and keeps `clean` and the other tasks out of each other's way."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfrevive.core.cache_marks import TAG_TEXT, bazel_caches, upgrade
from tfrevive.core.files import LOCKS, take_lock
from tfrevive.core.folders import TAG, Cache
from tfrevive.core.ownership import claim, reserve
from tfrevive.core.process import require_unix


def create(cache: Cache) -> None:
    upgrade(cache)
    for folder in cache.folders:
        folder.mkdir(parents=True, exist_ok=True)
        # Backups skip a tagged folder. So the root is never tagged, nor a folder that is in use.
        if not any(folder.iterdir()):
            (folder / TAG).write_text(TAG_TEXT)
    for folder, written in bazel_caches(cache).items():
        reserve(folder, written)


def mark_fetched(download: Path) -> None:
    """Note that a download is ours. A file that the user put beside it has no such mark."""
    claim(download)


@contextmanager
def in_use(cache: Cache) -> Iterator[None]:
    """Any number of runs can be in this block, but not while one is in `alone_in`."""
    with _holding(cache, shared=True):
        create(cache)
        yield


@contextmanager
def alone_in(cache: Cache) -> Iterator[None]:
    """A folder that tf-revive has never used is not written to."""
    if not _lock_file(cache).exists() and not any((it / TAG).exists() for it in cache.folders):
        yield
        return
    with _holding(cache, shared=False):
        upgrade(cache)
        yield


def _lock_file(cache: Cache) -> Path:
    return cache.root / LOCKS / "tf-revive-cache"


@contextmanager
def _holding(cache: Cache, shared: bool) -> Iterator[None]:
    require_unix()
    _lock_file(cache).parent.mkdir(parents=True, exist_ok=True)
    with _lock_file(cache).open("a+") as file:
        take_lock(file.fileno(), cache.root, shared)
        yield
