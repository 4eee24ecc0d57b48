"""Makes, marks and upgrades the cache's folders, and keeps `clean` out of other tasks' way.

The tag in each folder states the cache's format. Format 1 had the bare signature, and no marks.
"""

import re
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfrevive.core.files import LOCKS, locked, take_lock, write_atomically
from tfrevive.core.folders import FETCHED, TAG, Cache
from tfrevive.core.ownership import (
    BYTECODE,
    EVERYTHING,
    LEDGER,
    Written,
    claim,
    claimed_in,
    inventory,
    is_claimed,
    not_ours,
    outgoing,
    reserve,
)
from tfrevive.core.process import require_unix

_FORMAT_1 = "Signature: 8a477f597d28d172789f06886806bc55\n"
TAG_TEXT = f"{_FORMAT_1}# Made by tf-revive. Cache format 2.\n"
# What changes in an unpacked tool when it is used, or mended.
CHANGED_BY_USE = (BYTECODE, "share/bazel/install/*", "share/bazel/cache/*", "*/usr/include/crypt.h")
# The folders of a work folder that are handed over to Bazel.
BAZEL_FOLDERS = ("bazel-output", "rehearsal-output", "bazel-root")

_SHA256 = "[0-9a-f]" * 64
_SCRATCH_1 = (
    *("fetch-output", "rehearsal", "rehearsal-python"),
    *("packaging", "compiler-check", "src.partial"),
)
_NAME_1 = re.compile(r"(.+-[0-9a-f]{12})(\.partial)?")
_LONGEST_UNPACKING_SECONDS = 3600


def create_cache(cache: Cache) -> None:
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
        create_cache(cache)
        yield


@contextmanager
def alone_in(cache: Cache) -> Iterator[None]:
    """A folder that tf-revive has never used is not written to."""
    if not _lock_file(cache).exists() and not any(
        (child / TAG).exists() for child in cache.folders
    ):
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


def bazel_caches(cache: Cache) -> dict[Path, Written]:
    """Bazel names each file for its checksum. Old releases put theirs at the top."""
    results = ("ac/*", "cas/*", "tmp/*", _SHA256, f"ac_{_SHA256}", f"cas_{_SHA256}")
    return {
        cache.bazel_results.resolve(): Written(patterns=results),
        cache.bazel_downloads.resolve(): Written(patterns=("content_addressable/*",)),
    }


def upgrade(cache: Cache) -> None:
    """Mark what the traces of the earlier release show to be ours."""
    # People delete some of the folders by hand. One tag alone could be anybody's.
    if sum(map(_is_format_1, cache.folders)) < 2:
        return
    with locked(cache.root / "tf-revive-upgrade"):
        old = [folder for folder in cache.folders if _is_format_1(folder)]
        _mark_downloads(cache.downloads)
        _mark_tools(cache.tools)
        works = [folder for folder in list(cache.work.glob("*")) if _mark_work(folder)]
        for folder, written in bazel_caches(cache).items():
            if _is_format_1(folder):
                claim(folder, written)
        # The tags go last, so that an upgrade that is stopped starts again.
        for folder in old:
            if _holds_others(folder, works):
                (folder / TAG).unlink()
            else:
                write_atomically(folder / TAG, TAG_TEXT.encode())


def _is_format_1(folder: Path) -> bool:
    return (folder / TAG).is_file() and (folder / TAG).read_bytes() == _FORMAT_1.encode()


def _was_locked(folder: Path, name: str) -> bool:
    return (folder / LOCKS / name).exists()


def _mark_downloads(folder: Path) -> None:
    for file in list(folder.glob("*")):
        if is_claimed(file) or not file.is_file():
            continue
        if (folder / FETCHED / file.name).exists():
            claim(file)
        elif file.suffix == ".part" and _was_locked(folder, file.stem):
            claim(file, EVERYTHING)


def _mark_tools(tools: Path) -> None:
    for folder in filter(Path.is_dir, list(tools.glob("*"))):
        name = _NAME_1.fullmatch(folder.name)
        if name and _was_locked(tools, name[1]) and not is_claimed(folder):
            claim(folder, EVERYTHING if name[2] else _as_unpacked(folder))


def _as_unpacked(tool: Path) -> Written:
    """A file that arrived or changed long after the others is a user's."""
    files = inventory(tool)
    changed = {name: (tool / name).lstat().st_ctime for name in files}
    latest = statistics.median_low(changed.values() or [0]) + _LONGEST_UNPACKING_SECONDS
    return Written({n: state for n, state in files.items() if changed[n] <= latest}, CHANGED_BY_USE)


def _mark_work(work: Path) -> bool:
    """Returns whether it is ours. A build's folder has a launcher that names the folder itself."""
    if work.name.startswith("smoke-") and _was_locked(work.parent, work.name):
        claim(work, EVERYTHING)
    launcher = work / "bin/bazel"
    if not launcher.is_file() or f"/{work.name}/bazel-output".encode() not in launcher.read_bytes():
        return False
    for name in (*BAZEL_FOLDERS, *_SCRATCH_1):
        if (work / name).is_dir() and not is_claimed(work / name):
            claim(work / name, EVERYTHING)
    for copy in filter(Path.is_dir, list(work.glob("repositories/[!.]*"))):
        if not is_claimed(copy):
            claim(copy, _as_unpacked(copy))
    if (work / "src.old").is_dir() and not (work / "src").exists():
        (work / "src.old").rename(outgoing(work / "src"))
    return True


def _holds_others(folder: Path, works: list[Path]) -> bool:
    """Format 1 tagged every folder, which keeps a user's own files out of their backups."""
    if is_claimed(folder.resolve()):
        return not_ours(folder.resolve()) != [TAG]
    known = {*claimed_in(folder), *works, *(folder / n for n in (TAG, LOCKS, LEDGER, FETCHED))}
    return any(p not in known and p.name != "fetch-packages.log" for p in folder.iterdir())
