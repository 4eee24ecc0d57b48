"""Times one command, and gives the benchmarks a cache to work in."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from tests.integration.parts import PARTS
from tfrevive.core.files import remove_tree

NO_NETWORK = ["unshare", "--map-root-user", "--net"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    peak_mib: float
    """Of the largest single process."""
    output: str
    messages: str


def timed(*argv, cwd=None, env=None, expect=0):
    with tempfile.TemporaryFile("w+") as messages:
        started = time.perf_counter()
        with subprocess.Popen(
            argv, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=messages, text=True
        ) as process:
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        messages.seek(0)
        said = messages.read()
    assert os.waitstatus_to_exitcode(status) == expect, output + said
    return Timing(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output, said)


def summed_peak_mib(*argv, cwd, env):
    """The most that a command and its children held together, as proportional set sizes."""
    peak = 0
    with subprocess.Popen(
        argv, cwd=cwd, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    ) as process:
        while process.poll() is None:
            peak = max(peak, _held_kib(process.pid))
            time.sleep(0.02)
    assert process.returncode == 0
    return peak / 1024


def _held_kib(pid):
    held, folder = 0, Path(f"/proc/{pid}")
    # A process or a thread can end while it is being read.
    with suppress(OSError):
        held += sum(map(int, re.findall(r"\nPss: +(\d+)", (folder / "smaps_rollup").read_text())))
        for children in folder.glob("task/*/children"):
            held += sum(map(_held_kib, children.read_text().split()))
    return held


@contextmanager
def bench_folder():
    """An empty folder to run in. The tools are in a cache that is kept between benchmarks."""
    home = os.environ.get("TF_REVIVE_TEST_HOME", str(PARTS / "bench"))
    folder = Path(tempfile.mkdtemp(prefix="tfr-")).resolve()
    try:
        with patch.dict(os.environ, TF_REVIVE_HOME=home):
            yield folder
    finally:
        remove_tree(folder)
