"""Makes a Tool of a path that the user gave."""

import os
import platform
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from tfrevive.catalog.model import FOLDER_MARKS, Catalog, Own, OwnArchive, Scattered, Tool
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache
from tfrevive.plan.identify import identified

DEBIAN_TOOLKIT = "lib/nvidia-cuda-toolkit"
MOST_ENTRIES = 500_000


def supplied_tool(entry: Tool) -> Tool:
    """An entry that only names a path: what is really there counts, if it is on this machine."""
    here = entry.system in (None, platform.system()) and entry.own_path and entry.own_path.exists()
    if not here or not isinstance(entry.source, Own):
        return entry
    real = entry.source.path.resolve() if entry.kind == "gcc" else entry.source.path
    return identified(replace(entry, source=replace(entry.source, path=real)))


def own_tool(catalog: Catalog, kind: str, path: Path, where: str, usual: Tool | None) -> Tool:
    """`usual` is the target's own choice, which a source tree is taken for unless it differs."""
    source = _source(kind, path, where)
    tool = identified(Tool(kind=kind, label=str(source.path), source=source))
    if kind == "bazel" and not tool.number:
        cure = "Give Bazel's release binary. Beside an installed launcher it is called bazel-real."
        raise BadInput(f"{where}: {path} does not say which Bazel it is.", cure)
    entries = [*filter(None, [usual]), *reversed(list(catalog.tools[kind].values()))]
    twin = next((entry for entry in entries if _series(entry) == _series(tool)), None)
    if kind != "tensorflow":
        return replace(tool, driver=twin.driver if twin else None)
    twin = twin if tool.number else usual
    if not twin:
        raise BadInput(
            f"{where}: {path} is {tool}, and the catalogue has no answers for that release.",
            f'Add a [tensorflow."{tool.version}"] entry with a path, in a --toolchains file.',
        )
    version = tool.found_version or twin.version
    return replace(twin, label=tool.label, source=source, found_version=version, expect=())


def _series(tool: Tool) -> tuple[int, ...] | None:
    return tool.number.release[:2] if tool.number else None


def _source(kind: str, path: Path, where: str) -> Own | OwnArchive | Scattered:
    if kind not in FOLDER_MARKS:
        if not (path.is_file() and os.access(path, os.X_OK)):
            cure = f"Give the path of the {kind} program itself."
            raise BadInput(f"{where}: {path} is not an executable file.", cure)
        # Following a virtualenv's link to its Python would leave the virtualenv.
        program = path if kind == "python" else path.resolve()
        real = program.with_name("bazel-real")
        return Own(
            real if kind == "bazel" and program.name == "bazel" and real.exists() else program
        )
    path = path.resolve()
    if kind == "cuda":
        path = path.parents[1] if path.name == "nvcc" and path.parent.name == "bin" else path
        # People name /usr, /usr/lib/cuda and /usr/lib/nvidia-cuda-toolkit for the same toolkit.
        for root in (path, *(path.parents[1:2] if path.parent.name == "lib" else ())):
            if (root / DEBIAN_TOOLKIT / "bin/nvcc").exists():
                return Scattered(root)
    if path.is_file():
        return OwnArchive(path)
    if not (path / FOLDER_MARKS[kind]).exists():
        holding = f" that holds {FOLDER_MARKS[kind]}" if FOLDER_MARKS[kind] else ""
        cure = f"Give the folder{holding}, or the archive as it was downloaded."
        raise BadInput(f"{where}: {path} is not a {kind} folder.", cure)
    if kind == "repository":
        _require_copyable(path, where)
    return Own(path)


def _require_copyable(folder: Path, where: str) -> None:
    """No file marks a repository, so a slip such as `~` or `/` would be read and copied whole."""
    cure = "Give the dependency's own folder, or its archive."
    if Cache.default().root.is_relative_to(folder):
        raise BadInput(f"{where}: {folder} holds tf-revive's cache, where its copy goes.", cure)
    counts = accumulate(len(folders) + len(files) for _, folders, files in os.walk(folder))
    if any(count > MOST_ENTRIES for count in counts):
        cause = f"{where}: {folder} is over the limit of {MOST_ENTRIES:,} files and folders."
        raise BadInput(cause, cure)
