"""Whatever stops the demo's build, the same command finishes it."""

import os
import re
import signal
import subprocess
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from tests.integration.inspecting import demo_info
from tests.support.command import INVOKE, call
from tests.support.needs import long, program
from tests.support.plans import plan_for
from tfrevive.core.files import remove_tree

pytestmark = pytest.mark.long

GATE = """
        ":gate",
    ],
)

genrule(
    name = "gate",
    srcs = ["//tensorflow/core:libdemo.so"],
    outs = ["passed"],
    cmd = "touch {0}/reached; until [ -e {0}/open ]; do sleep 0.1; done; touch $@",
)
"""


def wait_for(condition, process):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline  # noqa: PT018
        time.sleep(0.005)
    return found


def processes(*words):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            line = file.read_bytes()
            found += [int(file.parent.name)] * all(str(word).encode() in line for word in words)
    return found


def compiled(output):
    """How many actions the compile step really ran."""
    summary = re.search(r"INFO: \d+ process.*", output.partition("Compiling with Bazel")[2])[0]
    return int(match[1]) if (match := re.search(r"(\d+) local", summary)) else 0


@pytest.fixture
def start(demo, no_network, tmp_path):
    """Starts the product in the background. Returns the process and its output's file."""
    started = []

    def run(*argv, prefix=no_network, env=None):
        output = tmp_path / f"output-{len(started)}"
        with output.open("w") as stream:
            command, env = [*prefix, *INVOKE, *argv], {**os.environ, **(env or {})}
            options = {"stdin": subprocess.DEVNULL, "stdout": stream, "stderr": stream}
            started.append(subprocess.Popen(command, cwd=tmp_path, env=env, **options))
        return started[-1], output

    yield run
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def fresh():
    """Flags for a build of which no cache has anything."""
    return ["--target=demo", f"--bazel-arg=--per_file_copt=tensorflow/@-DRUN={uuid.uuid4().hex}"]


@pytest.fixture
def gate(patch, tmp_path):
    """A flag that makes the build wait, with everything compiled, until the file `open` exists."""
    return patch("tensorflow/tools/pip_package/BUILD", "\n    ],\n)\n", GATE.format(tmp_path))


def test_a_kill_while_downloading_and_another_while_unpacking(
    start, invoke, cache, server, tmp_path_factory
):
    home = tmp_path_factory.mktemp("h")
    tools = plan_for("demo").target.tools
    server.files = {p.file: cache.downloads / p.file for tool in tools.values() for p in tool.pins}
    slow = max(tools["bazel"].pins, key=lambda pin: pin.size)
    server.files[slow.file] = server.files[slow.file].read_bytes()
    killed = threading.Event()
    server.faults[slow.file] = [("cut", slow.size // 2), lambda: killed.wait(600)]
    argv = ["setup-toolchain", "--target=demo", f"--mirror={server.url}", "--offline"]
    env = {"TF_REVIVE_HOME": str(home)}

    process, _ = start(*argv, prefix=[], env=env)
    wait_for(lambda: not server.faults[slow.file], process)
    process.kill()
    killed.set()
    assert (home / f"downloads/{slow.file}.part").stat().st_size == slow.size // 2

    process, _ = start(*argv, prefix=[], env=env)
    wait_for(lambda: any(home.glob("tools/bazel-*.partial/scratch/*")), process)
    process.kill()
    assert not tools["bazel"].folder(home / "tools").exists()
    assert (slow.file, None) not in server.requests[server.requests.index((slow.file, None)) + 1 :]

    invoke(*argv, cwd=home, env=env)
    assert not list(home.glob("tools/*.partial"))
    wheel = invoke("build", "--target=demo", cwd=home, env=env).stdout.splitlines()[0]
    assert demo_info(Path(wheel), home)["host_gcc"] == "7.5.0"
    remove_tree(home)


@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL", long("SIGTERM"), long("power cut")])
def test_a_stop_while_compiling_leaves_nothing_running_and_loses_nothing(
    start, invoke, no_network, fresh, gate, home, tmp_path, stop
):
    # In a terminal SIGINT has its usual effect. In a script's background job it is ignored.
    sigint = f"--{'default' if stop == 'SIGINT' else 'ignore'}-signal=INT"
    process, output = start("build", *fresh, gate, prefix=[*no_network, "env", sigint])
    wait_for((tmp_path / "reached").exists, process)
    if stop == "power cut":
        # Nothing gets to save its state.
        victims = [process.pid, *processes(home), *processes(tmp_path, "reached")]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for pid in victims:
                with suppress(ProcessLookupError):
                    os.kill(pid, number)
    else:
        process.send_signal(getattr(signal, stop))
    assert process.wait(60) == (130 if stop in ("SIGINT", "SIGTERM") else -9), output.read_text()
    for _ in range(300 if process.returncode < 0 else 1):
        if not (left := processes(f"{home}/tools") + processes(tmp_path, "reached")):
            break
        time.sleep(0.1)
    assert left == []
    assert not list(tmp_path.glob("dist/**/*.whl"))

    (tmp_path / "open").touch()
    result = invoke("build", *fresh, gate, cwd=tmp_path)
    assert compiled(result.stderr) == 1
    assert demo_info(Path(result.stdout.splitlines()[0]), tmp_path)["nvcc_gcc"] == "7.5.0"


def test_a_second_run_waits_for_the_first_and_says_so(start, fresh, gate, tmp_path):
    first, one = start("build", *fresh, gate)
    wait_for((tmp_path / "reached").exists, first)
    second, two = start("build", *fresh, gate)
    wait_for(lambda: "Waiting for another run" in two.read_text(), second)
    (tmp_path / "open").touch()
    assert (first.wait(300), second.wait(300)) == (0, 0)
    assert re.search(r"Compiling: \d+ of \d+ actions", one.read_text())
    assert "Step times:" in one.read_text()
    assert "Nothing has changed" in two.read_text()
    assert len(list(tmp_path.glob("dist/demo/*.whl"))) == 1


def test_a_compiler_killed_for_memory_is_retried_with_fewer_jobs(start, fresh):
    """The test sends the signal that the kernel would."""
    process, output = start("build", *fresh, "--jobs=4")
    for pid in wait_for(lambda: processes("cc1plus", "tensorflow/core/ops.cc"), process):
        os.kill(pid, signal.SIGKILL)
    assert process.wait(300) == 0, output.read_text()
    assert "Memory ran out with --jobs=4. Carrying on with --jobs=2." in output.read_text()


# Fills a small disk when the build reaches the gate, and frees it after the build has failed.
FULL_DISK = """
mount -t tmpfs -o size=200m small "$0"
(until [ -e reached ]; do sleep 0.1; done; cat /dev/zero >"$0/ballast" || touch open) &
! "$@" 2>first
rm "$0/ballast"
"$@"
"""


def test_a_full_disk_is_explained_and_then_the_build_carries_on(
    demo, no_network, fresh, gate, tmp_path
):
    own_mounts = [*no_network, program("unshare"), "--mount", "sh", "-ec", FULL_DISK]
    output_base = plan_for("demo").layout.output_base
    # On a full disk an empty file can still be made, so the gate is given something to write.
    patch = Path(gate.partition("patches=")[2])
    patch.write_text(patch.read_text().replace("touch $@", "cp $< $@"))
    result = call(*own_mounts, output_base, *INVOKE, "build", *fresh, gate, cwd=tmp_path)
    assert "[disk-full]" in (tmp_path / "first").read_text()
    assert compiled(result.stderr) == 1
    assert demo_info(Path(result.stdout.splitlines()[0]), tmp_path)["nvcc_gcc"] == "7.5.0"
