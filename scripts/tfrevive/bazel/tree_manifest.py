"""Which files are source, and which of those in the working copy a user has edited."""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfrevive.bazel.bazelrc import MARK
from tfrevive.catalog.model import CONFIGURE_RC
from tfrevive.core.errors import BadInput
from tfrevive.core.files import (
    LOCKS,
    NOT_SOURCE,
    fingerprint,
    make_writable,
    read_json,
    walk,
    write_json,
)
from tfrevive.core.folders import TAG, Cache
from tfrevive.core.ownership import (
    BYTECODE,
    LEDGER,
    Status,
    Written,
    as_statuses,
    inventory,
    not_ours,
    status_of,
)

FORMAT = 1

# What a copy was made from, and the size and date of each file as it was made.
MANIFEST = ".tf-revive-source.json"
_NEVER = {*NOT_SOURCE, CONFIGURE_RC, MANIFEST, LEDGER, LOCKS}
# Someone who works inside a checkout leaves caches, environments, mirrors and results there.
_SIGNS = (TAG, "pyvenv.cfg", "tf-revive-environment.json", "tf-revive-mirror.json")
_RESULTS = ("*/*.sha256", "*/unproven/*.sha256", "*/smoke.log")


@dataclass(frozen=True)
class Manifest:
    recipe: str
    copied: Mapping[str, Status]
    rc_lines: Mapping[str, str]
    """For the rc file that gets our flags: a fingerprint of its other lines."""
    generated: Mapping[str, Status] = field(default_factory=dict)
    """What ./configure has added or changed."""


def write_manifest(tree: Path, manifest: Manifest) -> None:
    links = {name: copy for name, copy in manifest.copied.items() if isinstance(copy, str)}
    stored = {
        "format": FORMAT,
        "recipe": manifest.recipe,
        "files": {name: copy for name, copy in manifest.copied.items() if name not in links},
        "links": links,
        "rc_lines": manifest.rc_lines,
        "generated": manifest.generated,
    }
    write_json(tree / MANIFEST, stored)


def read_manifest(tree: Path) -> Manifest | None:
    """None if it is missing or damaged."""
    data = read_json(tree / MANIFEST)
    with suppress(KeyError, TypeError, AttributeError, ValueError):
        if data["format"] > FORMAT:
            cause = f"{tree} has format {data['format']}; this release reads format {FORMAT}."
            raise BadInput(cause, "Upgrade tf-revive.")
        files = as_statuses(data["files"])
        if "generated" not in data:
            return _completed(tree, data["recipe"], files)
        copied = files | as_statuses(data["links"])
        return Manifest(
            data["recipe"], copied, dict(data["rc_lines"]), as_statuses(data["generated"])
        )
    return None


def _completed(tree: Path, recipe: str, files: dict[str, Status]) -> Manifest:
    """The first release listed plain files only. Dates show which others its steps made."""

    def not_after(name: str, stamp: Path) -> bool:
        return stamp.exists() and (tree / name).lstat().st_mtime_ns <= stamp.stat().st_mtime_ns

    now = inventory(tree)
    links = {
        n: state
        for n, state in now.items()
        if isinstance(state, str) and not_after(n, tree / MANIFEST)
    }
    usual = now.keys() & {CONFIGURE_RC, "tools/python_bin_path.sh"}
    generated = {name: now[name] for name in usual if not_after(name, tree.parent / "configured")}
    rc_lines = {
        name: fingerprint([]) for name in (".bazelrc.user", ".bazelrc") if name not in files
    }
    return Manifest(recipe, files | links, rc_lines, generated)


def other_lines(rc: Path) -> str:
    """A fingerprint of the lines that neither tf-revive nor ./configure put in an rc file."""
    lines = rc.read_text("utf-8-sig", "surrogateescape").splitlines() if rc.is_file() else []
    ours = (MARK, f"/{CONFIGURE_RC}")
    return fingerprint(
        [line for line in map(str.rstrip, lines) if line and not line.endswith(ours)]
    )


def untouched_rc_files(tree: Path, manifest: Manifest) -> dict[str, Status]:
    return {
        name: status_of(tree / name)
        for name, lines in manifest.rc_lines.items()
        if (tree / name).is_file() and not (tree / name).is_symlink()
        if other_lines(tree / name) == lines
    }


def written_in(tree: Path, manifest: Manifest) -> Written:
    output = str(tree.parent / "bazel-output")
    links = {link.name: os.readlink(link) for link in tree.glob("bazel-*") if link.is_symlink()}
    bazels = {name: text for name, text in links.items() if text.startswith(output)}
    files = {
        **manifest.copied,
        **manifest.generated,
        **untouched_rc_files(tree, manifest),
        **bazels,
    }
    return Written(files, (MANIFEST, BYTECODE))


def removed_files(tree: Path, manifest: Manifest) -> list[str]:
    return [name for name in manifest.copied if not os.path.lexists(f"{tree}/{name}")]


def edited_files(tree: Path) -> list[str]:
    """What was added, changed or removed since the copy was made. With no manifest, everything."""
    if not (manifest := read_manifest(tree)):
        return not_ours(tree, Written())
    return sorted([*not_ours(tree, written_in(tree, manifest)), *removed_files(tree, manifest)])


@contextmanager
def generating(tree: Path) -> Iterator[None]:
    """What the block writes in the copy is no edit, unless the file was edited already."""
    if not (manifest := read_manifest(tree)):
        yield
        return
    before, edited = inventory(tree), set(edited_files(tree))
    try:
        yield
    finally:
        now = inventory(tree)
        made = {n: state for n, state in now.items() if before.get(n) != state and n not in edited}
        rc_lines = {n: other_lines(tree / n) for n in manifest.rc_lines if n in made}
        copied = {n: copy for n, copy in manifest.copied.items() if n in now or n not in before}
        write_manifest(
            tree,
            replace(
                manifest,
                copied=copied,
                generated={**manifest.generated, **made},
                rc_lines={**manifest.rc_lines, **rc_lines},
            ),
        )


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
        if entry.name == "dist" and any(any(Path(entry).glob(result)) for result in _RESULTS):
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
