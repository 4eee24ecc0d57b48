"""The changes that are made to a copy of some source."""

from pathlib import Path

from tfrevive.core.errors import ReviveError
from tfrevive.core.files import write_atomically
from tfrevive.core.process import Argv, run
from tfrevive.plan.plan import Plan

CUDA_CONFIGURE = "third_party/gpus/cuda_configure.bzl"


def apply_patch(plan: Plan, patch: Path, folder: Path) -> None:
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
