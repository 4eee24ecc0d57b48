"""What a build leaves in dist: the result, its record and its checksums."""

import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

from tfrevive.bazel.outputs import folder_name, make_folder
from tfrevive.bazel.package import make_library, make_wheel
from tfrevive.bazel.preparation import Prepared
from tfrevive.core.console import say
from tfrevive.core.files import beside, write_atomically, write_json
from tfrevive.core.ownership import set_aside
from tfrevive.core.scratch import scratch
from tfrevive.plan.plan import Plan
from tfrevive.toolchain.setup import Toolchain
from tfrevive.wheel.record import (
    FORMAT,
    checksum_list,
    checksums,
    digest_from,
    digest_of,
    portable,
    read_record,
    size_of,
)

UNPROVEN = "unproven"
_COMPANIONS = (".json", ".sha256")
_PACKAGERS = {"wheel": (make_wheel, ".whl"), "libtensorflow": (make_library, ".tar.gz")}


def results_folder(plan: Plan, dist: Path) -> Path:
    """An unwritable folder should be found now, not after the compile."""
    folder = dist / plan.target.name
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def finished(tree: Prepared, folder: Path) -> Path | None:
    """The result in `folder` that was built from this very tree."""
    plan, tag = tree.toolchain.plan, tree.build_tag
    packaged = plan.artifact in _PACKAGERS
    pattern = f"*-{tag}-*{_PACKAGERS[plan.artifact][1]}" if packaged else folder_name(plan, tag)
    for file in sorted(folder.glob(pattern)):
        record = read_record(file)
        if record and record.sha256 == digest_of(file):
            # `smoke` takes the wheel whose record is newest, and this is the one just asked for.
            beside(file, ".json").touch()
            return file
        kept = set_aside(file, f".{int(time.time())}.rejected")
        for suffix in _COMPANIONS:
            if beside(file, suffix).exists():
                set_aside(beside(file, suffix), suffix, like=kept)
        say(f"{file.name} does not match a build record, so it is built again. It is now {kept}")
    return None


def package(tree: Prepared, folder: Path, flags: Sequence[str], log: Path) -> Path:
    plan = tree.toolchain.plan
    make = _PACKAGERS[plan.artifact][0] if plan.artifact in _PACKAGERS else make_folder
    with scratch(plan.layout.work / "packaging") as staging:
        result = make(plan, tree.build_tag, staging, log)
        return publish(result, folder, tree.toolchain, flags=flags, changes=tree.changes, log=log)


def publish(
    wheel: Path,
    folder: Path,
    toolchain: Toolchain,
    *,
    flags: Sequence[str],
    changes: Mapping[str, str | None],
    log: Path,
) -> Path:
    """Put the wheel in `folder`, last, so that one that is there has its record and checksum."""
    folder.mkdir(parents=True, exist_ok=True)
    final, files = folder / wheel.name, checksums(wheel)
    record = {
        "format": FORMAT,
        "tf_revive": version("tf-revive"),
        "built": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "wheel": {"file": wheel.name, "sha256": digest_from(wheel, files), "size": size_of(wheel)},
        "files": files,
        **toolchain.plan.to_json(),
        "confirmed": toolchain.confirmed,
        "effective_flags": flags,
        "changed_files": changes,
        "log": str(log),
    }
    with scratch(beside(final, ".partial")) as staging:
        shutil.move(wheel, whole := staging / "result")
        write_json(beside(final, ".json"), portable(record, toolchain.plan.layout.cache))
        write_atomically(beside(final, ".sha256"), checksum_list(files))
        return whole.replace(final)


def move_up(wheel: Path) -> Path:
    """Move a wheel, with its record and checksum, to the folder above."""
    for suffix in (*_COMPANIONS, ""):
        moved = beside(wheel, suffix).replace(wheel.parent.parent / (wheel.name + suffix))
    with suppress(OSError):
        wheel.parent.rmdir()
    return moved
