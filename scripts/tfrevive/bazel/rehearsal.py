"""Proves the toolchain in about a minute, through the tree's own crosstool and the plan's flags.

Only the real workspace knows the Python and the numpy that a release downloads for itself. So those
are rehearsed there, once Bazel has fetched them.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from tfrevive.bazel.launch import run_bazel
from tfrevive.bazel.rehearsal_workspace import (
    IMPORTER,
    assumed_headers,
    assumed_libraries,
    assumed_programs,
    extension_rule,
    missing_programs,
    write_workspace,
)
from tfrevive.catalog.model import Target
from tfrevive.core.console import say, step
from tfrevive.core.errors import ReviveError
from tfrevive.core.ownership import scratch
from tfrevive.core.process import SYSTEM_PATH, Argv, run
from tfrevive.diagnose.failure import explained, faults_in
from tfrevive.package.fatbin import CUBIN
from tfrevive.package.reading import read_contents
from tfrevive.plan.bazel_flags import SHORT_RUN
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.compilers import EXTENSION, check_versions, instruction_sets, read_report
from tfrevive.toolchain.setup import CHECKS

_LOAD = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).Report()"
_LIKEWISE = "The real build would fail in the same way."

_REPOSITORY = "tf_revive_rehearsal"
_PARTS = "@org_tensorflow//third_party"
# A Python program as a tool is how TensorFlow's generators load what has been compiled.
_BUILD = f"""
py_binary(name = "importer", srcs = ["importer.py"], deps = ["{_PARTS}/py/numpy"])

genrule(
    name = "imported",
    srcs = [":extension.so"],
    outs = ["imported.txt"],
    cmd = "$(location :importer) $< > $@",
    tools = [":importer"],
)
"""


def ensure_rehearsed(plan: SourcePlan, state: str) -> None:
    """Rehearse, unless that has been done in this `state` of the tree and flags."""
    _once(plan, "rehearsed", state, lambda: rehearse(plan, state))


def ensure_python_rehearsed(plan: SourcePlan, state: str) -> None:
    """The same for a wheel's downloaded Python, after the analysis that fetches it."""
    if plan.target.release.downloads_python and plan.artifact == "wheel":
        _once(plan, "rehearsed-python", state, lambda: rehearse_downloaded_python(plan))


def _once(plan: SourcePlan, name: str, state: str, attempt: Callable[[], object]) -> None:
    stamp = plan.layout.work / name
    if stamp.exists() and stamp.read_bytes() == _stamp_for(state):
        return
    try:
        attempt()
        stamp.write_bytes(_stamp_for(state))
    except ReviveError as error:
        if not plan.force:
            error.can_force = True
            raise
        say(f"    warning: going on because of --force, although:\n{error.cause}")


def _stamp_for(state: str) -> bytes:
    return f"{CHECKS} {state}".encode()


def downloaded_python(plan: SourcePlan) -> list[str]:
    """What `rehearse` can say of it, without downloading anything itself."""
    if not plan.target.release.downloads_python:
        return []
    if is_fetched(plan):
        return [rehearse_downloaded_python(plan)]
    return [
        "Not yet tried: the Python that this source downloads. `build` tries it before compiling."
    ]


def rehearse(plan: SourcePlan, state: str) -> list[str]:
    """Returns what was seen, for people to read."""
    work = plan.layout.work
    log, stamp = work / "logs/rehearsal.log", work / "rehearsed"
    for file in (stamp, log):
        file.unlink(missing_ok=True)
    with step("Rehearsing with the tree's own crosstool"):
        _require_programs(plan)
        workspace = write_workspace(plan, work / "rehearsal")
        output = [f"--output_base={work / 'rehearsal-output'}", SHORT_RUN]
        argv = plan.bazel_command("build", "--keep_going", "//:all", startup=output)
        result = run_bazel(plan, argv, log, "Rehearsing", workspace)
        if not result.ok:
            result.check("The rehearsal", f"{explained(faults_in(log))}\n{_LIKEWISE}")
        library = workspace / "bazel-bin/libprobe.so"
        seen = [*_compilers(plan, library, log), *_linked(plan, workspace, log)]
        seen += [*_architectures(plan, library), *_extension(plan, workspace, log)]
    stamp.write_bytes(_stamp_for(state))
    imports = f"Python imports {', '.join(plan.target.release.imports) or 'nothing more'}"
    return [*seen, imports, _assumed(plan.target)]


def _require_programs(plan: SourcePlan) -> None:
    if absent := missing_programs(plan):
        raise ReviveError(
            f"The build calls programs that are missing: {', '.join(absent)}.",
            f"Install them with the system's packages, in one of {SYSTEM_PATH}. {_LIKEWISE}",
        )


def _assumed(target: Target) -> str:
    return (
        f"The {len(assumed_programs(target))} programs, {len(assumed_headers(target))}"
        f" headers and {len(assumed_libraries(target))} libraries that it expects of the"
        " system are there"
    )


def _extension(plan: SourcePlan, workspace: Path, log: Path) -> list[str]:
    argv: Argv = [plan.layout.program("python"), "importer.py", "bazel-bin/extension.so"]
    result = run(argv, env=plan.environment, cwd=workspace, log=log)
    return result.check("Importing the rehearsal's extension", _LIKEWISE).output.splitlines()[-1:]


def _compilers(plan: SourcePlan, library: Path, log: Path) -> list[str]:
    python = plan.layout.program("python")
    report = run([python, "-c", _LOAD, library], env=plan.environment, log=log)
    report.check("Loading the rehearsal's library in Python", _LIKEWISE)
    found, march = read_report(plan, report.output), plan.target.march
    avx = "avx=1" in report.output
    if avx != ("AVX" in instruction_sets(plan, march)):
        cause = f"The rehearsal was compiled {'with' if avx else 'without'} AVX, unlike {march}."
        raise ReviveError(cause, "Remove the flag that does that, and use --set march= instead.")
    made_by = ", ".join(map(" ".join, found.items()))
    return [f"A library made by {made_by}, {'with' if avx else 'without'} AVX, loads in Python"]


def _linked(plan: SourcePlan, workspace: Path, log: Path) -> list[str]:
    """One program, linked from several libraries: for the build's own use, and for the target."""
    ran = run([workspace / "bazel-bin/tool"], env=plan.environment, log=log)
    reports = {
        # Until Bazel 0.25, the outputs of genrules had a folder of their own.
        "host tool": next(workspace.glob("bazel-*/tool.txt")).read_text(),
        "program": ran.check("Running the rehearsal's program", _LIKEWISE).output,
    }
    seen = []
    for kind, report in reports.items():
        if "libraries=42" not in report:
            raise ReviveError(f"The rehearsal's {kind} gave a wrong answer:\n{report}", _LIKEWISE)
        version = report.partition("host-gcc=")[2].split()[0]
        check_versions(plan, {"host-gcc": version})
        seen.append(f"A {kind} made by {version} runs, linked from several libraries")
    return seen


def _architectures(plan: SourcePlan, library: Path) -> list[str]:
    if not plan.target.capabilities or plan.target.system != "Linux":
        return []
    made = {f"sm_{number}" for number in read_contents(library).code.counts(CUBIN)}
    wanted = {f"sm_{text.replace('.', '')}" for text in plan.target.capabilities}
    if not wanted <= made:
        raise ReviveError(
            f"The rehearsal's kernel has code for {' '.join(sorted(made)) or 'no card'},"
            f" and none for {' '.join(sorted(wanted - made))}.",
            f"Remove the flag or the patch that changes the architectures. {_LIKEWISE}",
        )
    return [f"Its kernel has code for {', '.join(sorted(made))}"]


def is_fetched(plan: SourcePlan) -> bool:
    return (plan.layout.output_base / "external/pypi_numpy").exists()


def rehearse_downloaded_python(plan: SourcePlan) -> str:
    """Returns what was seen, for people to read."""
    layout, log = plan.layout, plan.layout.work / "logs/rehearsal-python.log"
    log.unlink(missing_ok=True)
    headers = [f"{_PARTS}/python_runtime:headers", f"{_PARTS}/py/numpy:headers"]
    title = "Rehearsing with the Python that the source downloads"
    with step(title), scratch(layout.work / "rehearsal-python") as folder:
        (folder / "WORKSPACE").touch()
        (folder / "BUILD").write_text(extension_rule(plan, headers, with_numpy=True) + _BUILD)
        (folder / "importer.py").write_text(IMPORTER)
        shutil.copyfile(EXTENSION, folder / EXTENSION.name)
        rest = [f"--override_repository={_REPOSITORY}={folder}", f"@{_REPOSITORY}//:imported"]
        argv = plan.bazel_command("build", *rest, startup=[SHORT_RUN])
        if not (result := run_bazel(plan, argv, log, "Rehearsing")).ok:
            result.check("The rehearsal", f"{explained(faults_in(log))}\n{_LIKEWISE}")
    said = (layout.tree / f"bazel-bin/external/{_REPOSITORY}/imported.txt").read_text()
    return f"{said.strip()}, which the source downloads"
