"""Carries a user's edits from the old working copy to a new one."""

import filecmp
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfrevive.bazel.tree_manifest import Manifest, removed_files, untouched_rc_files, written_in
from tfrevive.core.console import listed, say
from tfrevive.core.errors import ReviveError
from tfrevive.core.ownership import not_ours


def carry_edits(tree: Path, before: Manifest | None, new: Path, after: Manifest) -> Manifest:
    """Returns the new copy's manifest. The old copy is only read."""
    if not before:
        edited = _edited(tree, new, after)
        _place(edited, tree, new)
        say(
            f"    warning: the list of files in {tree} is damaged, so all that differs from the"
            f" source is kept as your edits. To start afresh, move that folder away.\n"
            + listed(edited)
        )
        return after
    edited, removed = _edited(tree, new, before), removed_files(tree, before)
    renewed = {name for name, copy in after.copied.items() if copy != before.copied.get(name)}
    restored = [name for name in removed if name in renewed]
    for name in removed:
        if name in after.copied and name not in renewed:
            _remove(name, tree, new)
    if clashes := [name for name in edited if name in renewed or _is_blocked(new, name)]:
        raise ReviveError(
            f"These files were edited in {tree}, and the source or a patch changes them too:\n"
            + listed(clashes),
            "Put what you need of them in your checkout or a patch, delete them there, and rerun.",
        )
    _place(edited, tree, new)
    if kept := sorted({*edited, *removed} - {*restored}):
        say(f"    Your edits in the copy are carried over:\n{listed(kept)}")
    if restored:
        say(f"    You deleted these in the copy. The source has new ones:\n{listed(restored)}")
    return _carry_generated(tree, before, new, after, set(edited))


def _edited(tree: Path, new: Path, manifest: Manifest) -> list[str]:
    """A git repository counts as one, since it needs its empty folders too."""
    names = not_ours(tree, written_in(tree, manifest))
    whole = {re.sub(r"(?s)((?:^|/)\.git)/.*", r"\1", name) for name in names}
    return sorted(name for name in whole if not _same(tree / name, new / name))


def _same(old: Path, new: Path) -> bool:
    if old.is_symlink() or new.is_symlink():
        return old.is_symlink() and new.is_symlink() and os.readlink(old) == os.readlink(new)
    return old.is_file() and new.is_file() and filecmp.cmp(old, new, shallow=False)


def _is_blocked(new: Path, name: str) -> bool:
    """By a folder in a file's place, or by a file or a link in a folder's."""
    folders = (new / parent for parent in Path(name).parents)
    in_the_way = any(folder.is_symlink() or folder.is_file() for folder in folders)
    return in_the_way or ((new / name).is_dir() and not (new / name).is_symlink())


def _remove(name: str, tree: Path, new: Path) -> None:
    (new / name).unlink()
    for parent in Path(name).parents[:-1]:
        if any((new / parent).iterdir()) or (
            (tree / parent).is_dir() and not (tree / parent).is_symlink()
        ):
            return
        (new / parent).rmdir()


def _place(names: Sequence[str], tree: Path, new: Path) -> None:
    for name in names:
        if _is_blocked(new, name):
            cause = f"{tree / name} is in the way of the source's own files."
            raise ReviveError(cause, "Move it elsewhere, and run this again.")
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        (new / name).unlink(missing_ok=True)
        if (tree / name).is_dir() and not (tree / name).is_symlink():
            shutil.copytree(tree / name, new / name, symlinks=True)
        else:
            shutil.copy2(tree / name, new / name, follow_symlinks=False)


def _carry_generated(
    tree: Path, before: Manifest, new: Path, after: Manifest, edited: set[str]
) -> Manifest:
    """Some releases' ./configure discards all that was compiled, so it is not run without need."""
    names = {*before.generated, *untouched_rc_files(tree, before)} - edited
    if any(before.copied.get(name) != after.copied.get(name) for name in names):
        return after
    _place([name for name in names if os.path.lexists(tree / name)], tree, new)
    rc_lines = {name: lines for name, lines in before.rc_lines.items() if name in names}
    return replace(after, generated=before.generated, rc_lines={**after.rc_lines, **rc_lines})
