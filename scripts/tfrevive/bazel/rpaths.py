"""Edits the library search paths of what was built, so that none leads to the build cache."""

import os
from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.elf import RPATH, RUNPATH, dynamic_entries
from tfrevive.core.process import Argv, run
from tfrevive.plan.plan import Plan


def scrub_rpaths(plan: Plan, unpacked: Path, log: Path) -> None:
    for file in sorted(
        path for path in unpacked.rglob("*") if path.is_file() and not path.is_symlink()
    ):
        for tag, keep_kind in ((RPATH, ["--force-rpath"]), (RUNPATH, [])):
            entries = ":".join(dynamic_entries(file, tag)).split(":")
            kept = [e for e in entries if not Path(e).is_relative_to(plan.layout.cache.root)]
            if kept == entries:
                continue
            say(f"    Removing the build cache from the RPATH of {file.relative_to(unpacked)}")
            edit = [*keep_kind, "--set-rpath", ":".join(kept)] if kept else ["--remove-rpath"]
            _patchelf(plan, edit, file, log)


def point_at(plan: Plan, file: Path, folder: Path, log: Path) -> None:
    """Make `file` look for its libraries in `folder`, wherever the two are moved together."""
    rpath = Path("$ORIGIN", os.path.relpath(folder, file.parent))
    _patchelf(plan, ["--set-rpath", rpath], file, log)


def _patchelf(plan: Plan, edit: Argv, file: Path, log: Path) -> None:
    argv: Argv = [plan.layout.helper("patchelf"), *edit, file]
    file.chmod(file.stat().st_mode | 0o200)
    cure = "Remove the -rpath flag that put the path there."
    run(argv, env=plan.environment, log=log).check("patchelf", cure)
