"""Unpacks an environment's Python or CUDA libraries again if they are damaged or have moved."""

import filecmp
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tfrevive.catalog.model import Own, Tool
from tfrevive.core.cache import CHANGED_BY_USE
from tfrevive.core.console import step
from tfrevive.core.files import beside, read_json, sha256_of
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import (
    Status,
    Written,
    claim,
    claimed_in,
    finish_swap,
    inventory,
    mark_of,
    remove_ours,
    scratch,
    swap,
)
from tfrevive.runtime.installed_packages import packages_in
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.space import require_space, unpacked_size

# What conda and pip write about the files that they install.
_LISTS = ("conda-meta/*", "CACHEDIR.TAG")
_ADDED_BY_PIP = "nvidia-cuda-nvcc"


def repair_tools(tools: Iterable[Tool], into: Path, cache: Cache, sources: Sources) -> None:
    for tool in (tool for tool in tools if not isinstance(tool.source, Own)):
        finish_swap(folder := tool.folder(into))
        if folder.is_dir() and (fault := _fault_of(folder)):
            with step(f"Repairing {tool}, {fault}"):
                _unpack_again(tool, folder, cache, sources)


def remove_unused_tools(used: Sequence[Tool], into: Path) -> None:
    """Those of an earlier TensorFlow, which can take gigabytes."""
    needed = [tool.folder(into) for tool in used]
    for folder in claimed_in(into):
        if not any(tool.is_relative_to(folder) for tool in needed):
            remove_ours(folder, _unedited(folder, None))


def _fault_of(folder: Path) -> str | None:
    # Python seeks its certificates and its headers in the folder that it was unpacked for.
    settings = folder / "lib/pkgconfig/python3.pc"
    if settings.is_file() and os.fsencode(f"prefix={folder}\n") not in settings.read_bytes():
        return "which was unpacked for another folder"
    mark, now, sums = mark_of(folder) or Written(), inventory(folder), _conda_checksums(folder)
    in_use = Written(patterns=CHANGED_BY_USE).matcher()
    for name in sorted(mark.files or sums):
        was, status = mark.files.get(name), now.get(name)
        if in_use.match(name) or (status is not None and status == was):
            continue
        if status is None:
            return f"which has lost {name}"
        if not _has_same_content(folder / name, status, was, sums.get(name)):
            return f"in which {name} has changed"
    return None


def _has_same_content(file: Path, now: Status, was: Status | None, sums: set[str] | None) -> bool:
    """A copy that was restored has other dates. Only conda's packages state their checksums."""
    if isinstance(now, str) or isinstance(was, str):
        return was is None
    return sha256_of(file) in sums if sums else was is None or now[0] == was[0]


def _conda_checksums(folder: Path) -> dict[str, set[str]]:
    """Two packages can have a file of one name."""
    found: dict[str, set[str]] = {}
    for package in folder.glob("conda-meta/*.json"):
        match read_json(package):
            case {"paths_data": {"paths": list(paths)}}:
                for path in paths:
                    digest = path.get("sha256_in_prefix") or path.get("sha256")
                    found.setdefault(path["_path"], set()).update(filter(None, [digest]))
    return found


def _unpack_again(tool: Tool, folder: Path, cache: Cache, sources: Sources) -> None:
    # Importing requests and rattler would slow a run that has nothing to repair.
    from tfrevive.toolchain.install import unpack
    from tfrevive.toolchain.single_file import fetch_any

    require_space(folder.parent, unpacked_size(tool), "The repair")
    fetch_any(tool.pins, cache, sources)
    with scratch(beside(folder, ".partial")) as place:
        unpack(tool, cache.downloads, new := place / "new", folder, Path("git"))
        written = Written(inventory(new), CHANGED_BY_USE)
        swap(new, folder, _unedited(folder, new))
        claim(folder, written)


def _unedited(folder: Path, new: Path | None) -> Written:
    """What can be shown to be ours: by the mark, by conda's lists, or by the `new` copy."""
    marked: Mapping[str, Status] = (mark_of(folder) or Written()).files
    sums = _conda_checksums(folder)
    added = (package for package in packages_in(folder) if package.name.startswith(_ADDED_BY_PIP))
    by_pip = {file for package in added for file in package.files}

    def is_ours(name: str, status: Status) -> bool:
        file = folder / name
        if marked.get(name) == status or file in by_pip:
            return True
        if isinstance(status, str):
            return name in sums or bool(new and (new / name).is_symlink())
        if sums.get(name):
            return sha256_of(file) in sums[name]
        return bool(new and (new / name).is_file() and filecmp.cmp(file, new / name, shallow=False))

    files = {name: state for name, state in inventory(folder).items() if is_ours(name, state)}
    return Written(files, (*CHANGED_BY_USE, *_LISTS))
