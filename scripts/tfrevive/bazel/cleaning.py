"""Sorts the cache into what can be made again and what must stay. Only known names are removed."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfrevive.bazel.bazelrc import MARK
from tfrevive.bazel.tree import edited_files
from tfrevive.catalog.model import CONFIGURE_RC
from tfrevive.core.files import beside, disk_usage, locked, remove_tree
from tfrevive.core.folders import FETCHED, Cache

_OURS = re.compile(r".+-[0-9a-f]{12}(\.partial)?")
_BAZELS = ("bazel-output", "rehearsal-output", "fetch-output", "bazel-root", "rehearsal")
_SCRATCH = ("repositories", "packaging", "compiler-check", "rehearsal-python", "src.partial", "tmp")
_WRITTEN_BY_CONFIGURE = (CONFIGURE_RC, "tools/python_bin_path.sh")


@dataclass(frozen=True)
class Group:
    title: str
    paths: list[Path]
    size: int
    goes: bool


@contextmanager
def idle_cache(cache: Cache) -> Iterator[None]:
    """Wait for every run that is using the cache, and keep new ones out of its work folders."""
    with ExitStack() as stack:
        for folder in _ours(cache.work):
            stack.enter_context(locked(folder))
        yield


def survey(cache: Cache, downloads: bool) -> list[Group]:
    works = _ours(cache.work)
    trees = [work / "src" for work in works if (work / "src").exists()]
    edited = [tree for tree in trees if _has_edits(tree)]
    scratch = [work / name for work in works for name in _SCRATCH]
    scratch += (work / "venv" for work in works if work.name.startswith("smoke-"))
    with_wheels = [folder for folder in scratch if folder.name == "tmp" and _has_wheel(folder)]
    marks = list((cache.downloads / FETCHED).glob("*"))
    fetched = [cache.downloads / mark.name for mark in marks]
    fetched += [*cache.downloads.glob("*.part"), cache.bazel_downloads / "content_addressable"]
    supplied = [
        path
        for path in cache.downloads.glob("*")
        if path not in fetched and path.is_file() and path.name != "CACHEDIR.TAG"
    ]
    groups = {
        "Bazel's output": ([work / name for work in works for name in _BAZELS], True),
        "Bazel's disk cache": ([p for p in cache.bazel_results.glob("*") if p.is_dir()], True),
        "Copies of the source": ([tree for tree in trees if tree not in edited], True),
        "Scratch files": ([folder for folder in scratch if folder not in with_wheels], True),
        "Unpacked tools": (_ours(cache.tools), True),
        "Downloads (with --downloads)": ([*fetched, *marks], downloads),
        "Copies of the source with your edits": (edited, False),
        "Your own files": ([*supplied, *with_wheels], False),
        "Logs": ([work / "logs" for work in works], False),
    }
    present = {title: [p for p in paths if p.exists()] for title, (paths, _) in groups.items()}
    return [
        Group(title, paths, sum(map(disk_usage, paths)), groups[title][1])
        for title, paths in present.items()
        if paths
    ]


def remove(path: Path) -> None:
    if not path.is_dir() or path.is_symlink():
        path.unlink()
        return
    # Half of a tool, under its own name, would pass for a whole one.
    doomed = path if path.suffix == ".partial" else beside(path, ".partial")
    if doomed != path:
        remove_tree(doomed)
        path.rename(doomed)
    remove_tree(doomed)


def _ours(folder: Path) -> list[Path]:
    """Unfinished ones first, since `remove` takes their names for the others."""
    found = (path for path in folder.glob("*") if path.is_dir() and _OURS.fullmatch(path.name))
    return sorted(found, key=lambda path: (path.suffix != ".partial", path))


def _has_edits(tree: Path) -> bool:
    def only_ours(name: str) -> bool:
        if name != ".bazelrc.user":
            return name in _WRITTEN_BY_CONFIGURE
        lines = (tree / name).read_text("utf-8", "replace").splitlines()
        return all(line.endswith(MARK) or not line.strip() for line in lines)

    return not all(map(only_ours, edited_files(tree)))


def _has_wheel(folder: Path) -> bool:
    return any(folder.rglob("*.whl"))
