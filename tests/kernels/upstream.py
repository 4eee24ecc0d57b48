"""Fetches TensorFlow's own kernel tests, and runs them in an installed environment."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.integration.parts import part, sh, tensorflow_source

RUNNER = Path(__file__).with_name("upstream_runner.py")


class Outcome(NamedTuple):
    status: str
    """passed, skipped, failed or crashed"""
    detail: str


def kernel_tests():
    def make(folder):
        members = ["--wildcards", "*/tensorflow/python/kernel_tests/*", "--strip-components=4"]
        sh("tar", "xf", tensorflow_source(), *members, cwd=folder)

    return part("kernel-tests-2.14.1", make)


def run_file(into, name, variables, wanted=None):
    """The Outcome of each test. After a crash, the rest get a new process."""
    outcomes = {}
    while wanted is None or wanted:
        latest = _run_once(into, kernel_tests() / name, variables, wanted)
        outcomes |= {test: it for test, it in latest.items() if it.status != "waiting"}
        wanted = [test for test in latest if test not in outcomes]
    return outcomes


def _run_once(into, file, variables, wanted):
    with tempfile.TemporaryDirectory() as folder:
        results, names = Path(folder, "results"), Path(folder, "wanted")
        names.write_text(json.dumps(wanted))
        script = '. "$0/activate"; exec python "$@"'
        argv = ["/bin/sh", "-c", script, into, RUNNER, file, results, *([names] if wanted else [])]
        env = {"PATH": "/usr/bin:/bin", "HOME": folder, "TMPDIR": folder, **variables}
        ended = subprocess.run(argv, env=env, cwd=folder, capture_output=True, errors="replace")
        assert results.exists(), f"{file.name} does not load:\n{ended.stderr[-3000:]}"
        rows = map(json.loads, results.read_text().splitlines())
    last_words = ended.stderr[-3000:]
    return {
        test: Outcome(status, last_words if status == "crashed" else detail)
        for test, status, detail in rows
    }
