"""Tells a user's edits in the working copy from what tf-revive and ./configure wrote there."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from tfrevive.bazel.bazelrc import MARK
from tfrevive.bazel.source_files import MANIFEST
from tfrevive.catalog.model import CONFIGURE_RC
from tfrevive.core.errors import BadInput
from tfrevive.core.files import fingerprint, read_json, write_json
from tfrevive.core.ownership import (
    BYTECODE,
    Status,
    Written,
    as_statuses,
    inventory,
    not_ours,
    status_of,
)

FORMAT = 1


@dataclass(frozen=True)
class Manifest:
    recipe: str
    copied: Mapping[str, Status]
    rc_lines: Mapping[str, str]
    """For the rc file that gets our flags: a fingerprint of its other lines."""
    generated: Mapping[str, Status] = field(default_factory=dict)
    """What ./configure has added or changed."""


def write_manifest(tree: Path, manifest: Manifest) -> None:
    links = {name: it for name, it in manifest.copied.items() if isinstance(it, str)}
    stored = {
        "format": FORMAT,
        "recipe": manifest.recipe,
        "files": {name: it for name, it in manifest.copied.items() if name not in links},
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
        n: it for n, it in now.items() if isinstance(it, str) and not_after(n, tree / MANIFEST)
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
        made = {n: it for n, it in now.items() if before.get(n) != it and n not in edited}
        rc_lines = {n: other_lines(tree / n) for n in manifest.rc_lines if n in made}
        copied = {n: it for n, it in manifest.copied.items() if n in now or n not in before}
        write_manifest(
            tree,
            replace(
                manifest,
                copied=copied,
                generated={**manifest.generated, **made},
                rc_lines={**manifest.rc_lines, **rc_lines},
            ),
        )
