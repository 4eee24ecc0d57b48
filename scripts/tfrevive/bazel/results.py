"""Packages what Bazel has built, and finds it again."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tfrevive.bazel.outputs import folder_name, make_folder
from tfrevive.bazel.package import make_library, make_wheel
from tfrevive.bazel.preparation import Prepared
from tfrevive.core.scratch import scratch
from tfrevive.toolchain.setup import Toolchain
from tfrevive.wheel.results import intact, put_with_record

_PACKAGERS = {"wheel": (make_wheel, ".whl"), "libtensorflow": (make_library, ".tar.gz")}


def finished(tree: Prepared, folder: Path) -> Path | None:
    """The result in `folder` that was built from this very tree."""
    plan, tag = tree.toolchain.plan, tree.build_tag
    packaged = plan.artifact in _PACKAGERS
    pattern = f"*-{tag}-*{_PACKAGERS[plan.artifact][1]}" if packaged else folder_name(plan, tag)
    return intact(folder, pattern)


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
    details = {
        **toolchain.plan.to_json(),
        "confirmed": toolchain.confirmed,
        "effective_flags": flags,
        "changed_files": changes,
        "log": str(log),
    }
    return put_with_record(wheel, folder, details, toolchain.plan.layout.cache)
