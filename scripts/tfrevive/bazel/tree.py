"""The working copy of the source. The original, which may be a user's checkout, is only read."""

import json
import shutil
from pathlib import Path

from tfrevive.bazel.patches import apply_patch, split_compilers
from tfrevive.catalog.model import CONFIGURE_RC, Own
from tfrevive.core.console import step
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import (
    NOT_SOURCE,
    beside,
    fingerprint,
    listing,
    remove_tree,
    scratch,
    sha256_of,
    write_json,
)
from tfrevive.plan.plan import Plan

FORMAT = 1
# What the copy was made from, and the size and date of each file as it was made.
MANIFEST = ".tf-revive-source.json"


def ensure_tree(plan: Plan) -> None:
    """Make the copy, or make it again if the checkout or the patches have changed."""
    layout, tree = plan.layout, plan.layout.tree
    source, old = layout.folder("tensorflow"), beside(tree, ".old")
    followed = isinstance(plan.target.tools["tensorflow"].source, Own)
    recipe = fingerprint(followed and listing(source), [*map(sha256_of, plan.target.patches)])
    if old.exists() and not tree.exists():
        old.rename(tree)
    remove_tree(old)
    if _manifest(tree)[0] == recipe:
        return
    with step(f"Copying the source to {tree}"), scratch(beside(tree, ".partial")) as folder:
        new = shutil.copytree(source, folder / "new", symlinks=True, ignore=_left_behind)
        for patch in plan.target.patches:
            apply_patch(plan, patch, new)
        if plan.target.splits_compilers:
            split_compilers(new, layout.program("nvcc-gcc"))
        write_json(new / MANIFEST, {"format": FORMAT, "recipe": recipe, "files": listing(new)})
        if tree.exists():
            _carry_edits(tree, new)
            tree.rename(old)
        new.rename(tree)
        remove_tree(old)


def _left_behind(folder: str, names: list[str]) -> list[str]:
    """The traces of someone's own ./configure and Bazel."""
    links = [n for n in names if n.startswith("bazel-") and Path(folder, n).is_symlink()]
    return [*links, *NOT_SOURCE, CONFIGURE_RC, MANIFEST]


def _manifest(tree: Path) -> tuple[str | None, dict[str, tuple[int, ...]]]:
    if not (tree / MANIFEST).exists():
        return None, {}
    data = json.loads((tree / MANIFEST).read_bytes())
    return data["recipe"], {name: tuple(status) for name, status in data["files"].items()}


def edited_files(tree: Path) -> list[str]:
    """The files that were added or changed since the copy was made."""
    made = _manifest(tree)[1]
    return sorted(n for n, now in listing(tree).items() if made.get(n) != now and n != MANIFEST)


def _carry_edits(tree: Path, new: Path) -> None:
    before, after = _manifest(tree)[1], _manifest(new)[1]
    edited = edited_files(tree)
    clashes = [
        name
        for name in edited
        if name in after
        and after[name] != before.get(name)
        and sha256_of(tree / name) != sha256_of(new / name)
    ]
    if clashes:
        raise ReviveError(
            f"These files were edited in {tree}, and the source or a patch changes them too:\n"
            + "\n".join(f"  {name}" for name in clashes),
            "Put what you need of them in your checkout or a patch, delete them there, and rerun.",
        )
    for name in edited:
        (new / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(tree / name, new / name)


def changed_files(original: Path, tree: Path) -> dict[str, str | None]:
    """The sha256 of each file that was added or edited, and None for each that was removed."""
    before, after = listing(original), listing(tree)
    after.pop(MANIFEST, None)
    changes: dict[str, str | None] = dict.fromkeys(before.keys() - after.keys())
    for name, status in after.items():
        if before.get(name) != status:
            digest = sha256_of(tree / name)
            if name not in before or digest != sha256_of(original / name):
                changes[name] = digest
    return dict(sorted(changes.items()))


def source_state(tree: Path) -> str | None:
    """Changes whenever the checkout or the patches do."""
    return _manifest(tree)[0]
