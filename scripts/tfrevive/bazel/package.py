"""Runs the packaging script, and finishes the wheel or the library that it makes."""

from pathlib import Path

from tfrevive.bazel.rpaths import scrub_rpaths
from tfrevive.core.errors import ReviveError
from tfrevive.core.process import Argv, run
from tfrevive.plan.plan import Plan

SCRIPT = "bazel-bin/tensorflow/tools/pip_package/build_pip_package"
LIBRARY_ARCHIVE = "tensorflow/tools/lib_package/libtensorflow.tar.gz"


def make_wheel(plan: Plan, build_tag: str, folder: Path, log: Path) -> Path:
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


def make_library(plan: Plan, build_tag: str, folder: Path, log: Path) -> Path:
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
