"""From a prepared tree to a wheel, a library or a folder of outputs, if the disks have room."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfrevive.bazel.bazelrc import check_effect
from tfrevive.bazel.launch import new_log, run_to_the_end, staying_awake
from tfrevive.bazel.outputs import folder_name, make_folder, scrub_rpaths
from tfrevive.bazel.preparation import Prepared
from tfrevive.bazel.rehearsal import ensure_python_rehearsed, ensure_rehearsed
from tfrevive.core.console import step
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import disk_usage
from tfrevive.core.ownership import scratch
from tfrevive.core.process import Argv, run
from tfrevive.machine.resources import disk_of, nearest_existing
from tfrevive.package.record import intact, put_with_record
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.setup import Toolchain
from tfrevive.toolchain.space import MEGABYTE, require_space

SCRIPT = "bazel-bin/tensorflow/tools/pip_package/build_pip_package"
LIBRARY_ARCHIVE = "tensorflow/tools/lib_package/libtensorflow.tar.gz"


def make_wheel(plan: SourcePlan, build_tag: str, folder: Path, log: Path) -> Path:
    """Make a wheel under `folder`, with `build_tag` in its name and no cache path in its RPATHs."""
    raw, unpacked, finished = (folder / name for name in ("raw", "unpacked", "finished"))
    wheel_tool: Argv = [plan.layout.program("python"), "-m", "wheel"]
    # The script's scratch files are gigabytes. After a kill, `clean` can show these to be ours.
    variables = {**plan.environment, "TMPDIR": str(folder)}

    def call(what: str, argv: Argv) -> None:
        # Judged by its status alone: setuptools prints hundreds of warnings on a good run.
        cure = "Check the free disk space, and that the build's Python has setuptools and wheel."
        run(argv, env=variables, cwd=plan.layout.tree, log=log).check(what, cure)

    # No flags: the script takes one that it does not know for the output folder.
    call("The packaging script", [plan.layout.tree / SCRIPT, raw])
    wheels = list(raw.glob("*.whl"))
    if len(wheels) != 1:
        raise ReviveError(f"The packaging script made {len(wheels)} wheels.", f"Read {log}")
    call("Unpacking the wheel", [*wheel_tool, "unpack", "--dest", unpacked, wheels[0]])
    (content,) = unpacked.iterdir()
    scrub_rpaths(plan, content, log)
    finished.mkdir()
    options: Argv = ["--build-number", build_tag, "--dest-dir", finished]
    call("Packing the wheel", [*wheel_tool, "pack", *options, content])
    (wheel,) = finished.iterdir()
    return wheel


def make_library(plan: SourcePlan, build_tag: str, folder: Path, log: Path) -> Path:
    """The same for the C library, whose archive Bazel has made."""
    content = folder / "content"
    content.mkdir()
    name = f"libtensorflow-{plan.target.tools['tensorflow'].version}-{build_tag}"
    archive = folder / f"{name}-{plan.target.system.lower()}-x86_64.tar.gz"

    def tar(*arguments: str | Path) -> None:
        result = run(["tar", "-C", content, *arguments], env=plan.environment, log=log)
        result.check("tar", "Check the free disk space.")

    # Until Bazel 0.25, the outputs of genrules had a folder of their own.
    tar("-xzf", next(plan.layout.tree.glob(f"bazel-*/{LIBRARY_ARCHIVE}")))
    scrub_rpaths(plan, content, log)
    # The archive is meant to be shared, so it does not name the user who built it.
    tar("--numeric-owner", "-czf", archive, *sorted(entry.name for entry in content.iterdir()))
    return archive


_PACKAGERS = {"wheel": (make_wheel, ".whl"), "libtensorflow": (make_library, ".tar.gz")}


def finished(tree: Prepared, folder: Path) -> Path | None:
    """The result in `folder` that was built from this very tree."""
    plan, tag = tree.toolchain.plan, tree.build_tag
    packaged = plan.artifact in _PACKAGERS
    pattern = f"*-{tag}-*{_PACKAGERS[plan.artifact][1]}" if packaged else folder_name(plan, tag)
    return intact(folder, pattern)


def compile_into(tree: Prepared, folder: Path) -> Path:
    plan = tree.toolchain.plan
    if not plan.force:
        require_room(plan)
    flags = check_effect(plan)
    ensure_rehearsed(plan, tree.state)
    log = new_log(plan, "build")
    with staying_awake():
        # Everything is downloaded in this pass, so a dead address shows before hours of work.
        with step("Fetching and analysing with Bazel"):
            run_to_the_end(plan, SourcePlan.bazel_analysis, log, "Analysing")
        ensure_python_rehearsed(plan, tree.state)
        with step("Compiling with Bazel"):
            expected = plan.target.release.actions.get(plan.artifact, 0)
            run_to_the_end(plan, SourcePlan.bazel_build, log, "Compiling", expected)
        with step("Packaging"):
            return package(tree, folder, flags, log)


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


def room_to_reserve(plan: SourcePlan) -> int:
    """What a resumed build has made already is measured later, under the lock."""
    return 0 if plan.layout.output_base.exists() else plan.output_mb * MEGABYTE


def require_room(plan: SourcePlan) -> None:
    if all(disk_of(folder).free >= size for folder, size in room_needed(plan).items()):
        return
    # Measuring a stopped build's output takes seconds, so it is done only when it can matter.
    made = sum(map(disk_usage, plan.layout.output_base.glob("execroot/*/bazel-out")))
    needed = room_needed(plan, made)
    shared = plan.disk_cache and len(needed) == 1
    purpose = "The build, with its disk cache (--disk-cache=none saves half),"
    for folder, size in needed.items():
        require_space(folder, size, purpose if shared else "The build")


def room_needed(plan: SourcePlan, made: int = 0) -> dict[Path, int]:
    """Bytes, by a folder on each disk. The disk cache holds a second copy of every output."""
    rest = max(plan.output_mb * MEGABYTE - made, 0)
    disks: dict[int, Path] = {}
    needed: Counter[Path] = Counter()
    for folder in map(nearest_existing, filter(None, (plan.layout.work, plan.disk_cache))):
        needed[disks.setdefault(folder.stat().st_dev, folder)] += rest
    return dict(needed)
