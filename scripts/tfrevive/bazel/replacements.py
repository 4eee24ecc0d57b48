"""Prepares what a user supplies in place of a dependency whose download is dead."""

import difflib
import shutil
from collections.abc import Mapping
from pathlib import Path

from tfrevive.bazel.declarations import Declaration, declarations
from tfrevive.bazel.patches import apply_patch
from tfrevive.core.console import say
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import (
    NOT_SOURCE,
    beside,
    fingerprint,
    make_writable,
    sha256_of,
    write_atomically,
)
from tfrevive.core.ownership import BYTECODE, Written, claim, inventory, make_way
from tfrevive.core.scratch import staged
from tfrevive.plan.plan import Plan


def ensure_replacements(plan: Plan) -> None:
    """TensorFlow adds files and patches to what it downloads. An override gets neither."""
    layout = plan.layout
    declared = declarations(layout.tree) if plan.target.replaced else {}
    for name in plan.target.replaced:
        declaration = declared.get(name) or _undeclared(name, declared, plan.force)
        sources = [*declaration.patches, *declaration.files.values()]
        if absent := [str(file) for file in sources if not file.is_file()]:
            cause = f"The source declares {name} with files that it lacks: {', '.join(absent)}"
            raise ReviveError(cause, "Restore them, or correct the declaration.")
        folder = layout.repository(name)
        recipe = fingerprint(list(declaration.files), [*map(sha256_of, sources)]).encode()
        stamp = beside(folder, "@made")
        if folder.exists() and stamp.exists() and stamp.read_bytes() == recipe:
            continue
        stamp.unlink(missing_ok=True)
        make_way(folder)
        with staged(folder) as new:
            _fill(plan, layout.supplied(name), declaration, new)
            claim(folder, Written(inventory(new), [BYTECODE]))
        write_atomically(stamp, recipe)


def _undeclared(name: str, declared: Mapping[str, Declaration], force: bool) -> Declaration:
    """A dependency's own dependencies are declared in files that are not here yet."""
    near = [other for other in declared if other.startswith((f"{name}_", f"{name}-"))]
    near += difflib.get_close_matches(name, declared, cutoff=0.85)
    if near and not force:
        cure = f"Did you mean '{near[0]}'? If another dependency declares '{name}', pass --force."
        raise BadInput(f"This source has no dependency called '{name}'.", cure)
    say(f"    This source does not declare '{name}' itself, so yours is used as it is.")
    return Declaration((), {})


def _fill(plan: Plan, supplied: Path, declaration: Declaration, new: Path) -> None:
    ignore = shutil.ignore_patterns(*NOT_SOURCE)
    make_writable(shutil.copytree(supplied, new, symlinks=True, ignore=ignore))
    for patch in declaration.patches:
        apply_patch(plan, patch, new)
    for path, file in declaration.files.items():
        if not (new / path).parent.resolve().is_relative_to(new.resolve()):
            cause = f"{supplied / path} would be written outside the copy, through a link."
            raise BadInput(cause, "Put the folder itself in the link's place.")
        (new / path).parent.mkdir(parents=True, exist_ok=True)
        for taken in (path, "BUILD") if path == "BUILD.bazel" else (path,):
            if not (new / taken).is_dir():
                (new / taken).unlink(missing_ok=True)
        shutil.copyfile(file, new / path)
    if not (new / "WORKSPACE").exists():
        (new / "WORKSPACE").unlink(missing_ok=True)
        (new / "WORKSPACE").touch()
