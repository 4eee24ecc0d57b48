"""Runs Bazel: with today's certificates, one line of progress, and the machine kept awake."""

import base64
import hashlib
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import certifi

from tfrevive.core.console import redraw, say, time_text
from tfrevive.core.errors import Finding
from tfrevive.core.files import write_atomically
from tfrevive.core.process import CERTIFICATE_FILES, Result, held, network_settings, run
from tfrevive.core.secrets import without_credentials
from tfrevive.diagnose.failure import explained, faults_in
from tfrevive.plan.bazel_flags import heap_flag
from tfrevive.plan.source_plan import SourcePlan

YEAR_SECONDS = 365 * 24 * 3600
# Seconds before each further try at a download.
DOWNLOAD_PAUSES = (2, 10)
_DOWNLOAD_FAULTS = {"download-failed", "no-network", "git-dependency", "checksum-mismatch"}
# Bazel writes its command line and its environment into these.
_OWN_LOGS = ("java.log*", "command.log", "command*.profile*")

REFUSAL_SECONDS = 0.3
# Each holds its lock for as long as `cat` runs.
_INHIBITORS = (
    ("systemd-inhibit", "--what=sleep:idle", "--who=tf-revive", "--why=Building TensorFlow", "cat"),
    ("caffeinate", "-i", "cat"),
)
_UNABLE = "    This system gives no way to prevent suspending. For a long build, turn that off."

PLAIN_EVERY_SECONDS = 60
# Until then, the pace is that of reading the caches.
SETTLING_SECONDS = 180
LONGEST_LINE = 300
_COUNT = re.compile(r"\[([\d,]+) / ([\d,]+)\]")
_WORTH_SHOWING = re.compile(
    r"ERROR|FAIL|INFO: (Analy[sz]ed|\d+ process)|WARNING:.*[Rr]emote|Another command|Executed \d"
    r"|//\S+ +(\(cached\) )?(PASSED|FAILED|TIMEOUT|FLAKY|NO STATUS)"
)

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END")
_JKS_MAGIC, _JKS_VERSION, _TRUSTED_ENTRY = 0xFEEDFEED, 2, 2
# The format ends with a hash of the password, this fixed phrase and the content.
_JKS_SALT = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"


def new_log(plan: SourcePlan, name: str) -> Path:
    log = plan.layout.work / "logs" / time.strftime(f"{name}-%Y%m%d-%H%M%S.log")
    say(f"The full log goes to {log}")
    return log


def ready_bazel(plan: SourcePlan) -> dict[str, str]:
    """Returns the environment to run it in."""
    write_truststore(plan.layout.truststore)
    redate_installation(plan.layout.bazel_root / "install")
    return {**plan.environment, **network_settings()}


@contextmanager
def bazel_environment(plan: SourcePlan, argv: Sequence[str] = ()) -> Iterator[dict[str, str]]:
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
    plan: SourcePlan,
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
    plan: SourcePlan,
    command: Callable[[SourcePlan], Sequence[str]],
    log: Path,
    title: str,
    expected: int = 0,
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


def advice(plan: SourcePlan, faults: Sequence[Finding]) -> str:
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


@contextmanager
def staying_awake() -> Iterator[None]:
    command = next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None)
    if not command:
        say(_UNABLE)
        yield
        return
    with held(command, os.environ) as inhibitor:
        with suppress(subprocess.TimeoutExpired):
            inhibitor.wait(REFUSAL_SECONDS)
            say(_UNABLE)
        yield


class Progress:
    """Call it with each line. On a terminal the line is redrawn; elsewhere it is repeated."""

    def __init__(
        self, title: str, clock: Callable[[], float] = time.monotonic, expected: int = 0
    ) -> None:
        self.title = title
        self.expected = expected
        self.clock = clock
        self.started = clock()
        self.shown: float | None = None
        self.samples: deque[tuple[float, int, int]] = deque()
        self.on_terminal = sys.stderr.isatty()

    def __call__(self, line: str) -> None:
        if counts := _COUNT.match(line):
            self._advance(*(int(text.replace(",", "")) for text in counts.groups()))
        elif _WORTH_SHOWING.match(line):
            self.clear()
            say(f"    {line.rstrip()[:LONGEST_LINE]}")

    def clear(self) -> None:
        redraw("")

    def _advance(self, done: int, found: int) -> None:
        spent = self.clock() - self.started
        # Bazel counts only the actions that it has come to, which can be a fifth of them.
        total = found if done == found else max(found, self.expected)
        self.samples.append((spent, done, total))
        # Only the later half of the run sets the pace: a resumed build starts with a leap.
        while self.samples[0][0] < spent / 2:
            self.samples.popleft()
        then, done_then, total_then = self.samples[0]
        text = f"    {self.title}: {done:,} of {total:,} actions, {time_text(spent)}"
        if done_then < done < total and then < spent and spent >= SETTLING_SECONDS:
            left = (total - done) * (spent - then) / (done - done_then)
            text += f", {'at least' if total > total_then else 'roughly'} {time_text(left)} left"
        if self.on_terminal:
            redraw(text)
        elif done and (self.shown is None or spent - self.shown >= PLAIN_EVERY_SECONDS):
            self.shown = spent
            say(text)


def write_truststore(file: Path) -> None:
    """Bazel's old JDK ignores today's root certificates, and comes without keytool."""
    names = [*map(os.environ.get, CERTIFICATE_FILES), *_SYSTEM_BUNDLES, certifi.where()]
    bundles = (Path(name).read_bytes() for name in names if name and os.path.isfile(name))
    roots = set()
    for text in (text for pem in bundles for text in _CERTIFICATE.findall(pem)):
        # One that was pasted in part must not cost the others.
        with suppress(ValueError):
            roots.add(base64.b64decode(text))
    body = struct.pack(">III", _JKS_MAGIC, _JKS_VERSION, len(roots))
    for number, root in enumerate(sorted(roots)):
        alias = b"root%d" % number
        body += struct.pack(">IH", _TRUSTED_ENTRY, len(alias)) + alias
        body += struct.pack(">QH5sI", 0, 5, b"X.509", len(root)) + root
    write_atomically(file, body + hashlib.sha1(_JKS_SALT + body).digest())
