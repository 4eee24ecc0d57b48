"""Runs Bazel."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tfrevive.bazel.progress import Progress
from tfrevive.bazel.truststore import write_truststore
from tfrevive.core.console import say
from tfrevive.core.environment import network_settings
from tfrevive.core.findings import Finding
from tfrevive.core.process import Result, run
from tfrevive.core.secrets import without_credentials
from tfrevive.diagnose.failure import explained, faults_in
from tfrevive.plan.bazel_flags import heap_flag
from tfrevive.plan.plan import Plan

YEAR_SECONDS = 365 * 24 * 3600
# Seconds before each further try at a download.
DOWNLOAD_PAUSES = (2, 10)
_DOWNLOAD_FAULTS = {"download-failed", "no-network", "git-dependency", "checksum-mismatch"}
# Bazel writes its command line and its environment into these.
_OWN_LOGS = ("java.log*", "command.log", "command*.profile*")


def new_log(plan: Plan, name: str) -> Path:
    log = plan.layout.work / "logs" / time.strftime(f"{name}-%Y%m%d-%H%M%S.log")
    say(f"The full log goes to {log}")
    return log


def ready_bazel(plan: Plan) -> dict[str, str]:
    """Returns the environment to run it in."""
    write_truststore(plan.layout.truststore)
    redate_installation(plan.layout.bazel_root / "install")
    return {**plan.environment, **network_settings()}


@contextmanager
def bazel_environment(plan: Plan, argv: Sequence[str] = ()) -> Iterator[dict[str, str]]:
    """For a block that runs Bazel, which logs its arguments and its environment."""
    environment = ready_bazel(plan)
    outputs = [plan.layout.work / name for name in ("bazel-output", "rehearsal-output")]
    given = [*argv, *plan.bazel, *plan.flags, *plan.user_args, *network_settings().values()]
    if all(text == without_credentials(text) for text in given):
        yield environment
        return
    # Until the block ends, and after a kill, nobody else can read the logs.
    for folder in outputs:
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
    try:
        yield environment
    finally:
        for file in [
            file for folder in outputs for name in _OWN_LOGS for file in folder.glob(name)
        ]:
            file.unlink()


def run_bazel(
    plan: Plan,
    argv: Sequence[str],
    log: Path,
    title: str = "Bazel",
    cwd: Path | None = None,
    expected: int = 0,
) -> Result:
    progress = Progress(title, expected=expected)
    try:
        with bazel_environment(plan, argv) as environment:
            return run(argv, env=environment, cwd=cwd or plan.layout.tree, log=log, watch=progress)
    finally:
        progress.clear()


def run_to_the_end(
    plan: Plan, command: Callable[[Plan], Sequence[str]], log: Path, title: str, expected: int = 0
) -> None:
    """Run Bazel, and again after what another try can cure. A failure explains itself."""
    pauses = [] if plan.offline else list(DOWNLOAD_PAUSES)
    while True:
        start = log.stat().st_size if log.exists() else 0
        result = run_bazel(plan, command(plan), log, title, expected=expected)
        if result.ok:
            return
        faults = faults_in(log, start)
        names = {fault.id for fault in faults}
        if "bazel-heap-full" in names and (heap := 2 * plan.heap_mb) <= plan.machine.memory_mb // 2:
            say(f"    Bazel's heap of {plan.heap_mb} MB was full. Carrying on with {heap} MB.")
            plan = replace(plan, heap_mb=heap, bazel=[*plan.bazel, heap_flag(heap)])
        elif (result.code == -signal.SIGKILL or "out-of-memory" in names) and plan.jobs > 1:
            fewer = plan.jobs // 2
            say(f"    Memory ran out with --jobs={plan.jobs}. Carrying on with --jobs={fewer}.")
            plan = replace(plan, jobs=fewer)
        elif names & _DOWNLOAD_FAULTS and pauses:
            say(f"    A download failed. Trying again in {pauses[0]} s; the others are kept.")
            time.sleep(pauses.pop(0))
        else:
            result.check("Bazel", advice(plan, faults))


def advice(plan: Plan, faults: Sequence[Finding]) -> str:
    lines = [explained(faults)]
    if "download-failed" in (fault.id for fault in faults):
        lines.append(
            f"Bazel takes the same file, by name and checksum, from {plan.layout.cache.downloads}."
            " To use another version, pass --set replace.NAME=PATH."
        )
    return "\n".join([*lines, f"The source is in {plan.layout.tree}. Finished work is kept."])


def redate_installation(folder: Path) -> None:
    """Bazel calls its own files corrupt unless they are dated at least nine years ahead."""
    now = time.time()
    for parent, _, names in os.walk(folder):
        for file in (Path(parent, name) for name in names):
            if file.exists() and file.stat().st_mtime < now + 9.5 * YEAR_SECONDS:
                os.utime(file, (now, now + 10 * YEAR_SECONDS))
