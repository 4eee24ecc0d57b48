import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.support.binaries import CUBIN, container, gpu_wheel
from tests.support.command import INVOKE, NOX, ROOT, call
from tests.support.plans import sha256


@pytest.fixture
def invoke(tmp_path, server):
    # Should a task download by mistake, it asks the test's server.
    env = {"http_proxy": server.url, "https_proxy": server.url, "CONDA_CHANNEL_ALIAS": server.url}
    return lambda *argv, expect=0, **more: call(
        *INVOKE, *argv, cwd=tmp_path, expect=expect, env={**env, **more}
    )


def test_targets(invoke):
    listed = json.loads(invoke("targets", "--json").stdout)
    assert [target["name"] for target in listed] == [
        *("cc30", "cc30-retarget-tf2.10", "cc30-retarget", "cc30-tf2.1", "cc30-tf1.15"),
        *("cc30-retarget-tf2.1", "cc30-retarget-tf1.15", "cc30-retarget-tf2.6"),
        *("cc30-tf2.4", "cc35", "cpu-noavx"),
        *("sycl", "macos-cc30", "demo"),
    ]
    assert "Never built in full" in listed[0]["evidence"]
    assert "Never built in full" in invoke("targets").stdout


def test_plan_defaults_to_cc30_and_writes_nothing(invoke, cache, tmp_path):
    flags = ["--force", "--set", "march=core2", "--set=cuda=10.2", "--jobs=3"]
    shown = json.loads(invoke("plan", "--json", *flags, "--bazel-arg=--copt=-DA=b c").stdout)
    assert (shown["target"], shown["tools"]["cuda"]) == ("cc30", "10.2.89")
    assert "build --copt=-march=core2" in shown["bazelrc"]
    assert {"--jobs=3", "--copt=-DA=b c"} <= set(shown["command"])
    assert "TF_CUDA_COMPUTE_CAPABILITIES=3.0" in invoke("plan", "--force").stdout
    assert not cache.root.exists()
    assert list(tmp_path.iterdir()) == []


def test_a_refused_plan_still_prints_its_findings(invoke):
    shown = json.loads(invoke("plan", "--json", "--set", "xla=true", expect=2).stdout)
    assert "xla-capability" in [finding["id"] for finding in shown["findings"]]


@pytest.mark.parametrize(
    "task", ["setup-toolchain", "configure", "rehearse", "build", "test", "shell"]
)
def test_dry_shows_the_plan_and_does_nothing_else(invoke, cache, tmp_path, task):
    assert "--define=with_xla_support=false" in invoke("--dry", task, "--force").stdout
    assert not cache.root.exists()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("words", ["smoke", "audit", "fetch --to=mirror"])
def test_dry_downloads_no_wheel(invoke, server, cache, tmp_path, words):
    wheel = f"--wheel={server.url}/tensorflow-2.3.2-cp38-cp38-linux_x86_64.whl"
    assert "Would download" in invoke("--dry", *words.split(), wheel).stderr
    assert not cache.root.exists()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("argv", "code", "words"),
    [
        (["build", "--target=cc3"], 2, "Did you mean 'cc30'"),
        (["build", "--target=\x1b[2J[red]"], 2, "'\\x1b[2J[red]'"),
        (["smoke", "--target=dmeo"], 2, "Did you mean 'demo'"),
        (["build", "--jobs=many"], 2, "whole number"),
        (["build", "--jobs=0"], 2, "whole number"),
        (["build", "--bazel-arg=//other:target"], 2, "not a Bazel flag"),
        (["plan", "--toolchains=absent.toml"], 2, "Cannot read"),
        (["setup-toolchain", "--mirror=absent"], 2, "not a folder"),
        (["smoke", "--target=demo"], 1, "Run `invoke build --target=demo` first"),
        (["audit", "--wheel=absent.whl"], 2, "does not exist"),
        (["install", "--wheel=x.whl"], 2, "--into"),
        (["build", "--artifact=libtensorflw"], 2, "Did you mean 'libtensorflow'"),
        (["build", "--remote-executor=http://127.0.0.1:1"], 2, "grpc grpcs"),
        (["build", "--target=cpu-noavx", "--set=capabilities=3.0"], 2, "has no CUDA"),
        (["test", "--tests=kernel_tests"], 2, "not a Bazel pattern"),
        (["fetch"], 2, "--to"),
    ],
)
def test_bad_input_gets_one_message(invoke, argv, code, words):
    result = invoke(*argv, expect=code)
    assert words in result.stderr
    assert result.stderr.count("error:") == 1


def test_a_cache_path_with_a_space_is_refused_before_anything_is_made(invoke, tmp_path):
    result = invoke("build", expect=2, TF_REVIVE_HOME=tmp_path / "my cache")
    assert "Set TF_REVIVE_HOME" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_cache_that_cannot_be_made_is_explained(invoke):
    result = invoke("setup-toolchain", "--force", expect=1, TF_REVIVE_HOME="/dev/null/cache")
    assert "move the cache with TF_REVIVE_HOME" in result.stderr


def test_offline_names_everything_that_cc30_needs(invoke, cache, server):
    pins = json.loads(invoke("plan", "--json", "--force").stdout)["downloads"].values()
    message = invoke("setup-toolchain", "--offline", "--force", expect=1).stderr
    for pin in (pin for group in pins for pin in group):
        assert f"{pin['file']}\n    sha256 {pin['sha256']}" in message
    assert "cuda 10.1.243 is NVIDIA's software" in message
    assert str(cache.downloads) in message
    assert server.requests == []


def test_a_macs_plan_is_shown_from_its_profile_but_not_carried_out(invoke, cache):
    flags = ["--target=macos-cc30", f"--profile={ROOT}/tests/doctor/profiles/gt-650m-mac.toml"]
    shown = json.loads(invoke("plan", "--json", *flags).stdout)
    assert shown["configure_env"]["GCC_HOST_COMPILER_PATH"] == "/usr/bin/clang"
    assert shown["march"] == "ivybridge"
    assert "on that machine" in invoke("build", *flags, expect=2).stderr
    assert not cache.root.exists()


@pytest.mark.parametrize(
    "flag",
    [
        "--remote-cache=https://ann:s3cret@127.0.0.1:1/cache",
        "--remote-cache=https://ann:s3cret/more@127.0.0.1:1",
        "--bazel-arg=--remote_header=Authorization=Bearer s3cret",
        "--bazel-arg=--remote_header=x-key=it's s3cret",
    ],
)
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_plan_shows_no_credentials(invoke, flag, form):
    result = invoke("plan", "--force", flag, *form, expect=2 if "/more" in flag else 0)
    assert "s3cret" not in result.stdout + result.stderr


def test_audit_exits_by_its_verdict(invoke, tmp_path):
    file = gpu_wheel(tmp_path, container((CUBIN, 35)))
    shown = json.loads(
        invoke("audit", "--wheel", file.name, "--target=cc30", "--json", expect=1).stdout
    )
    assert (shown["ok"], shown["cubin"], shown["ptx"]) == (False, {"35": 1}, {})
    text = invoke("audit", "--wheel", file, "--set", "capabilities=3.5").stdout
    assert text.splitlines()[-1].startswith("PASS")
    assert "no (heuristic)" in text


def test_install_leaves_a_folder_that_is_in_use_alone(invoke, tmp_path):
    file = gpu_wheel(tmp_path, container((CUBIN, 30)))
    before = set(tmp_path.iterdir())
    assert "in use" in invoke("install", "--wheel", file, "--into=.", expect=2).stderr
    for name in ("a:b", "Ann's", 'a"b'):
        refusal = invoke("install", "--wheel", file, f"--into={name}", expect=2).stderr
        assert "library path" in refusal
    assert "python 3.8.20" in invoke("--dry", "install", "--wheel", file, "--into=new").stdout
    assert set(tmp_path.iterdir()) == before


def test_nox_smoke_fails_without_a_wheel_or_an_interpreter(invoke, tmp_path):
    result = call(*NOX, "-s", "smoke", cwd=tmp_path, expect=1)
    assert f"no wheel in {tmp_path}/dist" in result.stderr
    file = gpu_wheel(tmp_path, container((CUBIN, 30)))
    flags = ["--wheel", file.name, "--offline"]
    result = call(*NOX, "-s", "smoke", "--", *flags, cwd=tmp_path, expect=1)
    assert "python-3.8.20" in result.stderr
    assert "run the same command again" in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_exits_130_and_finishes_nothing(server, cache, tmp_path, number):
    name, asked, signalled = "slow", threading.Event(), threading.Event()
    server.files[name] = data = bytes(5_000_000)
    server.faults[name] = [lambda: (asked.set(), signalled.wait(1))]
    (tmp_path / "mine.toml").write_text(
        f'[tensorflow.demo]\nurl = "{server.url}/{name}"\nsha256 = "{sha256(data)}"\n'
        'unpack = "archive"'
    )
    flags = ["--target=demo", "--toolchains=mine.toml", f"--mirror={server.url}", "--offline"]
    with subprocess.Popen(
        [sys.executable, "-m", "tfrevive", "setup-toolchain", "--force", *flags],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert asked.wait(60)
        process.send_signal(number)
        message = process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert message.endswith("Interrupted. The same command carries on from here.\n")
    assert not (cache.downloads / name).exists()


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize(
    "argv",
    [
        [sys.executable, "-m", "tfrevive", "--list"],
        [*INVOKE, "--help", "build"],
        [*INVOKE, "targets"],
    ],
)
def test_a_closed_pipe_ends_it_quietly(argv, unbuffered):
    reading, writing = os.pipe()
    os.close(reading)
    env = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    result = subprocess.run(argv, stdout=writing, stderr=subprocess.PIPE, env=env)
    os.close(writing)
    assert result.stderr == b""
    assert result.returncode in (0, 1)
