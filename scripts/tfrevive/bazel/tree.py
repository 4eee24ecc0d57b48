"""The patched copy of the source. The original, which may be a user's checkout, is only read."""

from pathlib import Path

from tfrevive.bazel.tree_edits import carry_edits
from tfrevive.bazel.tree_manifest import (
    Manifest,
    copy_source,
    other_lines,
    read_manifest,
    source_files,
    write_manifest,
)
from tfrevive.catalog.model import CONFIGURE_RC, Own
from tfrevive.core.console import step
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import beside, fingerprint, sha256_of, write_atomically
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import Written, finish_swap, inventory, scratch, status_of, swap
from tfrevive.core.process import Argv, run
from tfrevive.plan.source_plan import SourcePlan

CUDA_CONFIGURE = "third_party/gpus/cuda_configure.bzl"


def ensure_tree(plan: SourcePlan) -> None:
    """Make the copy, or make it again if the checkout or the patches have changed."""
    layout, tree, user_rc = plan.layout, plan.layout.tree, plan.target.release.user_rc
    source = layout.folder("tensorflow")
    followed = isinstance(plan.target.tools["tensorflow"].source, Own)
    files = followed and source_files(source, layout.cache)
    recipe = fingerprint(files, [*map(sha256_of, plan.target.patches)])
    finish_swap(tree)
    earlier = read_manifest(tree)
    if earlier and earlier.recipe == recipe:
        return
    with step(f"Copying the source to {tree}"), scratch(beside(tree, ".partial")) as folder:
        new = copy_source(source, folder / "new", layout.cache)
        _require_inside(plan, new)
        for patch in plan.target.patches:
            apply_patch(plan, patch, new)
        if plan.target.splits_compilers:
            split_compilers(new, layout.program("nvcc-gcc"))
        manifest = Manifest(recipe, inventory(new), {user_rc: other_lines(new / user_rc)})
        if old := inventory(tree):
            manifest = carry_edits(tree, earlier, new, manifest)
        write_manifest(new, manifest)
        swap(new, tree, Written(old))


def _require_inside(plan: SourcePlan, new: Path) -> None:
    """A link to a folder elsewhere is kept as a link, since that folder can be of any size."""
    release = plan.target.release
    written = [release.user_rc, release.configure_rc, "tools/python_bin_path.sh"]
    for name in [*written, *([CUDA_CONFIGURE] if plan.target.splits_compilers else [])]:
        if not (new / name).resolve().is_relative_to(new.resolve()):
            raise BadInput(
                f"The build writes {name}, and a link in {plan.layout.folder('tensorflow')} would"
                f" send that to {(new / name).resolve()}.",
                "Put the file or the folder itself in the link's place.",
            )


def changed_files(original: Path, tree: Path, cache: Cache | None = None) -> dict[str, str | None]:
    """The sha256 of each file that was added or edited, and None for each that was removed.

    For a link it is the text `-> ` and where the link points.
    """
    before, after = source_files(original, cache), source_files(tree)
    if (tree / CONFIGURE_RC).is_file():
        after[CONFIGURE_RC] = status_of((tree / CONFIGURE_RC).resolve())
    changes: dict[str, str | None] = dict.fromkeys(before.keys() - after.keys())
    for name, status in after.items():
        if before.get(name) == status:
            continue
        digest = f"-> {status}" if isinstance(status, str) else sha256_of(tree / name)
        if not isinstance(before.get(name), tuple) or digest != sha256_of(original / name):
            changes[name] = digest
    return dict(sorted(changes.items()))


def source_state(tree: Path) -> str | None:
    """Changes whenever the checkout or the patches do."""
    return manifest.recipe if (manifest := read_manifest(tree)) else None


def apply_patch(plan: SourcePlan, patch: Path, folder: Path) -> None:
    argv: Argv = [plan.layout.helper("patch"), "-p1", "--batch", "--forward", "--input", patch]
    run([*argv, "--no-backup-if-mismatch"], env=plan.environment, cwd=folder).check(
        f"Applying {patch.name}",
        "It must be a unified diff against this release, as `git diff` writes one.",
    )


def split_compilers(tree: Path, nvcc_gcc: Path) -> None:
    file = tree / CUDA_CONFIGURE
    write_atomically(file, with_nvcc_gcc(file.read_text("utf-8"), nvcc_gcc).encode())


def with_nvcc_gcc(text: str, gcc: Path) -> str:
    """Edit cuda_configure.bzl, which fills the host's slot and nvcc's from one variable."""
    slot, includes = '"%{gcc_host_compiler_path}": ', "host_compiler_includes + "
    search = "_cuda_include_path("
    edits = {
        f"{slot}str(cc)": f'{slot}"{gcc}"',
        # Without this, Bazel stops at the second compiler's headers as undeclared inclusions.
        includes + search: f'{includes}["{gcc.parent.parent}"] + {search}',
    }
    for old, new in edits.items():
        if text.count(old) != 1:
            raise ReviveError(
                f"{CUDA_CONFIGURE} has {text.count(old)} places that read {old!r}, not one.",
                "This source cannot take a separate GCC for nvcc. Leave nvcc-gcc unset.",
            )
        text = text.replace(old, new)
    return text
