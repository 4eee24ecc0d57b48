"""libtensorflow_framework.so, built from the real source and called. CI has no time for it.

Its folder is kept, so the test can be stopped and started again like any build, and its figures
add up every run. Delete the folder to start from nothing.
"""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.integration import parts
from tests.integration.inspecting import place_of, record_of
from tests.real.assemble import QUICK, assemble
from tests.real.measuring import measured
from tests.support.command import INVOKE, call
from tests.support.needs import program
from tfrevive.core.console import size_text, time_text
from tfrevive.core.files import disk_usage, sha256_of, write_json

FOLDER = parts.PARTS / "real-build"
HOME, JOURNAL = FOLDER / "home", FOLDER / "runs.json"
KILL_AT = 400


def objects():
    files = HOME.glob("work/*/bazel-output/execroot/*/bazel-out/*/bin/**/*.o")
    return {str(file): file.stat().st_mtime_ns for file in files}


@pytest.fixture(scope="module")
def runs(no_network):
    flags = ["--target=cpu-noavx", *(f"--set={text}" for text in assemble(FOLDER / "source"))]
    env = {**os.environ, "TF_REVIVE_HOME": str(HOME)}
    call(*INVOKE, "setup-toolchain", *flags, cwd=FOLDER, env=env)
    argv = [*no_network, *INVOKE, "build", *flags, "--artifact=framework", QUICK]
    done = json.loads(JOURNAL.read_text()) if JOURNAL.exists() else []

    def build(kill_at=None):
        logs = lambda: HOME.glob("work/*/logs/build-*.log")  # noqa: E731
        done.append(measured(argv, cwd=FOLDER, env=env, logs=logs, kill_at=kill_at))
        if kill_at and done[-1]["status"] == -signal.SIGKILL:
            done[-1]["objects"] = objects()
        write_json(JOURNAL, done)
        return done[-1]["status"]

    if not any("objects" in run for run in done):
        assert build(KILL_AT) == -signal.SIGKILL
    assert build() == 0
    print(figures(done))
    return done


@pytest.fixture(scope="module")
def built(runs):
    records = FOLDER.glob("dist/cpu-noavx/framework-*.json")
    return max(records, key=lambda file: file.stat().st_mtime).with_suffix("")


def figures(runs):
    def peak(name):
        return max(run["peak_mib"].get(name, 0) for run in runs)

    wall, cpu = (sum(run[key] for run in runs) for key in ("wall_seconds", "cpu_seconds"))
    output = sum(map(disk_usage, HOME.glob("work/*/bazel-output")))
    cache, whole = disk_usage(HOME / "bazel-results"), disk_usage(FOLDER)
    totals = [total for run in runs for *_, total in run["pace"]]
    return (
        f"\n{len(runs)} runs, {max(totals):,} actions: wall {time_text(wall)}, CPU {time_text(cpu)}"
        f"\nPeak MiB: {peak('all')} in all; Bazel {peak('java')}, a compiler {peak('cc1plus')},"
        f" the linker {peak('ld.bfd')}"
        f"\nDisk: output {size_text(output)}, disk cache {size_text(cache)}, all {size_text(whole)}"
    )


def was_cached_first(file):
    """Bazel stores an object after making it, so one that is younger than its copy was restored."""
    copies = (HOME / "bazel-results/cas").glob(f"*/{sha256_of(file)}")
    return any(copy.stat().st_mtime_ns < file.stat().st_mtime_ns for copy in copies)


def cache_hits():
    logs = "".join(log.read_text() for log in HOME.glob("work/*/logs/build-*.log"))
    return sum(map(int, re.findall(r"(\d+) disk cache hit", logs)))


def test_the_kill_cost_only_the_files_that_were_being_compiled(runs):
    """A killed Bazel forgets its last seconds of work, and takes that from the disk cache."""
    (before,) = (run["objects"] for run in runs if "objects" in run)
    after = objects()
    rewritten = [Path(name) for name, date in before.items() if after[name] != date]
    restored = sum(map(was_cached_first, rewritten))
    again = len(rewritten) - restored
    print(f"Of {len(before)} objects, {restored} came from the disk cache and {again} were lost")
    assert len(before) > 100
    assert restored <= cache_hits()
    assert again <= os.cpu_count()


@pytest.fixture(scope="module")
def probe(built, tmp_path_factory):
    """Made by the target's GCC. The official wheel has the headers, generated ones included."""
    folder = tmp_path_factory.mktemp("probe")
    gcc = place_of(record_of(built)["environment"]["CC"], HOME)
    source = Path(__file__).with_name("framework_probe.cc")
    flags = ["-std=c++17", "-DNDEBUG", "-DEIGEN_USE_THREADS", f"-I{parts.tensorflow_headers()}"]
    link = [f"-L{built}", f"-Wl,-rpath,{built}", "-ltensorflow_framework", "-lstdc++", "-lm"]
    call(gcc, *flags, source, *link, "-pthread", "-o", "probe", cwd=folder)
    return folder / "probe"


@pytest.mark.parametrize("cpu", [None, "qemu64"])
def test_a_program_runs_a_kernel_and_keeps_a_checkpoint(probe, tmp_path, cpu):
    emulator = [program("qemu-x86_64"), "-cpu", cpu] if cpu else []
    said = call(*emulator, probe, tmp_path / "checkpoint", cwd=tmp_path).stdout
    print(said)
    assert said.startswith("TensorFlow 2.14.1")
    assert said.endswith("/device:CPU:0: [7 10][15 22]\n")
    assert not cpu or "AVX 0, SSE4.2 0" in said
    assert (tmp_path / "checkpoint.index").exists()
