"""Sorts the cache into what can be made again and what must stay."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfrevive.bazel.tree_manifest import MANIFEST, edited_files, read_manifest, written_in
from tfrevive.core.cache import BAZEL_FOLDERS, alone_in, bazel_caches
from tfrevive.core.files import disk_usage, locked
from tfrevive.core.folders import TAG, Cache
from tfrevive.core.ownership import (
    LEDGER,
    claimed_in,
    half_removed_in,
    inventory,
    is_ours,
    mark_of,
    not_ours,
    remove_ours,
    size_of_ours,
)


@dataclass(frozen=True)
class Group:
    title: str
    paths: list[Path]
    size: int
    goes: bool
    named: bool = False
    """Whether the user should see its paths, to look at them or to remove them by hand."""


@contextmanager
def idle_cache(cache: Cache) -> Iterator[None]:
    """Wait for every run that is using the cache, and keep new ones out."""
    with alone_in(cache), ExitStack() as stack:
        # A run of an earlier release holds only its work folder.
        for folder in _work_folders(cache):
            stack.enter_context(locked(folder))
        yield


def survey(cache: Cache, downloads: bool) -> list[Group]:
    works = _work_folders(cache)
    places = [cache.work, *works, *(work / "repositories" for work in works)]
    made = [path for place in places for path in claimed_in(place)]
    output = [path for path in made if path.name in BAZEL_FOLDERS]
    leftovers = [p for f in (*places, cache.tools, cache.downloads) for p in half_removed_in(f)]
    scratch, changed = _ours_and_others(path for path in made if path not in output)
    tools, changed_tools = _ours_and_others(claimed_in(cache.tools))
    fetched, supplied = _ours_and_others(p for p in cache.downloads.glob("[!.]*") if p.name != TAG)
    results, bazel_downloads = (
        [folder] if _holds_ours(folder) else [] for folder in bazel_caches(cache)
    )
    plain, edited, unlisted = _trees(works)
    temporary = [work / "tmp" for work in works if inventory(work / "tmp")]
    groups = [
        _ours("Bazel's output", [*filter(is_ours, output)]),
        _ours("Bazel's disk cache", results),
        Group("Copies of the source", plain, sum(map(disk_usage, plain)), True),
        _ours("Scratch files", [*scratch, *leftovers]),
        _ours("Unpacked tools", tools),
        _ours("Downloads (with --downloads)", [*fetched, *bazel_downloads], downloads),
        _kept("Copies of the source with your edits", edited),
        _kept("Copies of the source whose list of files is damaged", unlisted),
        _kept("Tools and dependencies with your changes", [*changed_tools, *changed]),
        _kept("Wheels that `install` or `bundle` built", sorted(cache.wheels.glob("*/*.whl"))),
        _kept("Your own files", supplied),
        _kept("Temporary files, which may be yours", temporary),
        _kept("Logs", [work / "logs" for work in works if (work / "logs").exists()], named=False),
    ]
    return [group for group in groups if group.paths]


def remove(path: Path) -> None:
    """It looks again, since the user can have changed something while being asked."""
    if manifest := read_manifest(path):
        if not edited_files(path):
            remove_ours(path, written_in(path, manifest))
    # Part of a cache of Bazel's is still a cache. Part of a tool would pass for all of it.
    elif is_ours(path) or ((mark := mark_of(path)) and not mark.files):
        remove_ours(path)


def _work_folders(cache: Cache) -> list[Path]:
    def is_work(folder: Path) -> bool:
        signs = (folder / LEDGER, folder / "src" / MANIFEST)
        return not folder.is_symlink() and any(map(Path.exists, signs))

    # A scratch folder goes as a whole.
    whole = claimed_in(cache.work)
    return [
        entry for entry in sorted(cache.work.glob("[!.]*")) if entry not in whole and is_work(entry)
    ]


def _ours_and_others(paths: Iterable[Path]) -> tuple[list[Path], list[Path]]:
    verdicts = {path: is_ours(path) for path in paths}
    return [p for p in verdicts if verdicts[p]], [p for p in verdicts if not verdicts[p]]


def _holds_ours(folder: Path) -> bool:
    return len(inventory(folder)) > len(not_ours(folder))


def _trees(works: list[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    plain, edited, unlisted = [], [], []
    for tree in filter(Path.is_dir, (work / "src" for work in works)):
        if not read_manifest(tree):
            unlisted.append(tree)
        elif edited_files(tree):
            edited.append(tree)
        else:
            plain.append(tree)
    return plain, edited, unlisted


def _ours(title: str, paths: list[Path], goes: bool = True) -> Group:
    return Group(title, paths, sum(map(size_of_ours, paths)), goes)


def _kept(title: str, paths: list[Path], named: bool = True) -> Group:
    return Group(title, paths, sum(map(disk_usage, paths)), False, named=named)
