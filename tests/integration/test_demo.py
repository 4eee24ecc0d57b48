"""The demo target, from an empty cache to a tested wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.integration.inspecting import (
    checks_in,
    cuobjdump_counts,
    demo_info,
    demo_library,
    place_of,
    readelf,
    record_of,
    statuses,
)
from tests.support.command import INVOKE, NOX, ROOT, call
from tests.support.needs import program
from tests.support.plans import plan_for
from tfrevive.bazel.preparation import prepare_tree
from tfrevive.smoke.simulation import SOURCE


@pytest.fixture
def tree(demo, home):
    """The demo's working tree, put back afterwards."""
    prepare_tree(plan_for("demo"))
    folder = place_of(record_of(demo)["source_tree"], home)
    kept = {folder / name: (folder / name).read_bytes() for name in (".bazelrc", ".bazelrc.user")}
    yield folder
    for file, data in kept.items():
        file.write_bytes(data)


def add_line(file, line):
    file.write_text(f"{file.read_text()}{line}\n")


def test_the_wheel_is_what_was_planned(demo, home, tmp_path):
    assert demo_info(demo, tmp_path) == {
        **dict.fromkeys(["host_gcc", "nvcc_gcc", "host_tool_gcc"], "7.5.0"),
        "xla": "",
        "minimum_capability": "5.0",
    }
    library = demo_library(demo, tmp_path)
    assert cuobjdump_counts(library) == {"cubin": {"50": 1}, "ptx": {"50": 1}}
    assert "PATH)" not in readelf("-d", library)
    assert str(home).encode() not in library.read_bytes()
    (stack,) = (line for line in readelf("-l", library).splitlines() if "GNU_STACK" in line)
    assert " RW " in stack
    call("sha256sum", "--check", f"{demo.name}.sha256", cwd=demo.parent)


def test_the_record_has_every_version_checksum_and_flag(demo, home):
    record, plan = record_of(demo), plan_for("demo")
    confirmed = {"host-gcc": "7.5.0", "nvcc-gcc": "7.5.0", "cuda": "12.4.131", "bazel": "6.5.0"}
    assert record["confirmed"] == {**confirmed, "python": "3.8.20"}
    for key, tool in plan.target.tools.items():
        assert [pin["sha256"] for pin in record["downloads"][key]] == [p.sha256 for p in tool.pins]
    flags = {flag.replace("$TF_REVIVE_HOME", str(home)) for flag in record["effective_flags"]}
    assert {*plan.flags, "--config=cuda"} <= flags
    assert "Build completed successfully" in place_of(record["log"], home).read_text()
    assert str(home) not in json.dumps(record)


def test_nox_smoke_finds_the_wheel_and_passes(demo, home):
    project = demo.parents[2]
    result = call(
        *NOX, "-s", "smoke", "--", "--json", cwd=project, env={"CUDA_VISIBLE_DEVICES": ""}
    )
    program("qemu-x86_64")
    assert statuses(checks_in(result)) == {
        **dict.fromkeys(["import", "matmul", "convolution", "fit", "GPU code"], "passed"),
        "accepts 5.0": "simulated",
        "real card": "not run",
        "old CPU": "simulated",
    }
    shown = json.loads(result.stdout)
    assert shown["wheel"] == str(demo)
    assert json.loads((demo.parent / "smoke.json").read_text()) == {**shown, "wheel": demo.name}
    for file in (it for it in demo.parent.rglob("*") if it.is_file()):
        assert not any(bytes(folder) in file.read_bytes() for folder in (project, home, ROOT)), file


def test_a_card_that_cannot_compute_fails_the_real_card_check(demo, invoke, tmp_path):
    """The stand-in driver poses as the machine's own, so the check has a card to fail on."""
    source = SOURCE.read_text().replace('getenv("TF_REVIVE_SIMULATED_CARD")', '"5.0"')
    command = [program("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
    subprocess.run(command, input=source, text=True, check=True)
    env = {"LD_LIBRARY_PATH": tmp_path}
    result = invoke("smoke", "--json", "--wheel", demo, cwd=tmp_path, env=env, expect=1)
    check = checks_in(result)["real card"]
    assert check["status"] == "failed"
    assert "Simulated card (5.0): card-matmul" in check["reason"]


def test_a_second_run_redoes_nothing(demo, invoke):
    before = demo.stat().st_mtime_ns
    result = invoke("build", "--target=demo", "--jobs=1", cwd=demo.parents[2])
    assert "==>" not in result.stderr
    assert result.stdout.startswith(str(demo))
    assert demo.stat().st_mtime_ns == before


def test_another_plan_gets_another_wheel_and_loses_its_cache_rpath(demo, invoke, home, tmp_path):
    shutil.copytree(demo.parent, tmp_path / "dist/demo")
    rpath = f"--bazel-arg=--linkopt=-Wl,-rpath,{home}/tools:/opt/kept"
    flags = ["--target=demo", "--set=capabilities=5.2,6.1", "--set=xla=on", rpath]
    other = Path(invoke("build", *flags, cwd=tmp_path).stdout.splitlines()[0])
    assert (other.parent / demo.name).read_bytes() == demo.read_bytes()
    assert cuobjdump_counts(demo_library(other, tmp_path))["cubin"] == {"52": 1, "61": 1}
    assert demo_info(other, tmp_path)["xla"]
    assert "path: [/opt/kept]" in readelf("-d", demo_library(other, tmp_path))
    # Nobody repeats the overrides.
    audit = json.loads(invoke("audit", "--json", cwd=tmp_path).stdout)
    assert "5.2, 6.1" in audit["verdict"]
    assert audit["xla"]


@pytest.mark.long
def test_two_compilers_in_a_hostile_environment(demo, invoke, home, tmp_path):
    traps = tmp_path / "traps"
    traps.mkdir()
    for name in ("nvcc", "gcc", "ld", "as", "ar", "python", "python3", "bazel", "java"):
        (traps / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\nexit 1\n")
        (traps / name).chmod(0o755)
    for name in ("cuda_runtime.h", "string", "setuptools.py", ".bazelrc"):
        (traps / name).write_text("build --no_such_flag\n")
    env = dict.fromkeys(["HOME", "PYTHONPATH", "LD_LIBRARY_PATH", "CPATH", "CONDA_PREFIX"], traps)
    env |= {"PATH": f"{traps}:/usr/bin:/bin", "CC": traps / "gcc", "JAVA_HOME": traps}
    env |= {"TF_ENABLE_XLA": "1", "NVCC_PREPEND_FLAGS": "--bad", "GCC_EXEC_PREFIX": traps}
    flags = ["--target=demo", "--set=host-gcc=11", "--set=nvcc-gcc=7"]
    assert "11.4.0" in invoke("setup-toolchain", *flags, cwd=tmp_path, env=env).stdout
    wheel = Path(invoke("build", *flags, cwd=tmp_path, env=env).stdout.splitlines()[0])
    info = demo_info(wheel, tmp_path)
    assert (info["host_gcc"], info["host_tool_gcc"], info["nvcc_gcc"]) == (
        "11.4.0",
        "11.4.0",
        "7.5.0",
    )
    assert info["xla"] == ""
    assert "PATH)" not in readelf(
        "-d",
        place_of(record_of(wheel)["source_tree"], home) / "bazel-bin/tensorflow/core/libdemo.so",
    )
    assert not (tmp_path / "sprung").exists()


def test_the_systems_gcc_by_path(demo, invoke, tmp_path):
    version = subprocess.check_output([program("gcc"), "-dumpfullversion"], text=True).strip()
    flags = ["--target=demo", f"--set=host-gcc={program('gcc')}", "--set=nvcc-gcc=7"]
    shown = invoke("setup-toolchain", *flags, cwd=tmp_path).stdout.split()
    assert (shown[shown.index("host-gcc") + 1], shown[shown.index("nvcc-gcc") + 1]) == (
        version,
        "7.5.0",
    )


def test_a_compiler_that_is_not_what_it_is_called_is_caught(demo, invoke, tmp_path):
    (tmp_path / "locks").mkdir()
    lock = shutil.copy(ROOT / "locks/gcc-7.5.0.toml", tmp_path / "locks/gcc-6.1.0.toml")
    specs = next(line for line in lock.read_text().splitlines() if line.startswith("specs"))
    (tmp_path / "mine.toml").write_text(f'[gcc."6.1.0"]\n{specs.replace("specs", "conda")}')
    flags = ["--target=demo", "--toolchains=mine.toml", "--set=nvcc-gcc=6"]
    result = invoke("setup-toolchain", *flags, cwd=tmp_path, expect=1)
    assert "nvcc-gcc should be 6.1.0, but 7.5.0 did the work" in result.stderr


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--set=capabilities=3.0", "--force"], "Unsupported gpu architecture 'compute_30'"),
        (["--set=march=nehalm"], "nehalem"),
        (["--set=march=knl"], "AVX512ER"),
    ],
)
def test_a_toolchain_that_cannot_work_fails_before_bazel(demo, invoke, tmp_path, flags, words):
    result = invoke("build", "--target=demo", *flags, cwd=tmp_path, expect=1)
    assert words in result.stderr
    assert "Bazel" not in result.stderr


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (
            "build --config xla",
            "with_xla_support=false is overridden by --define=with_xla_support=true",
        ),
        ('build --copt "-march=native"', "-march=x86-64 is overridden by --copt=-march=native"),
        ("build --action_env TF_CUDA_COMPUTE_CAPABILITIES=7.0", "CAPABILITIES=5.0 is overridden"),
        ("build --no_such_flag", "Correct the flag that it names"),
    ],
)
def test_a_line_that_defeats_the_plan_is_refused_and_kept(tree, invoke, tmp_path, line, words):
    add_line(tree / ".bazelrc.user", line)
    assert words in invoke("configure", "--target=demo", cwd=tmp_path, expect=1).stderr
    assert (tree / ".bazelrc.user").read_text().endswith(f"\n{line}\n")


def test_the_bazelrc_is_judged_by_its_effect_not_its_text(tree, invoke, tmp_path):
    add_line(tree / ".bazelrc.user", "build:unused --config=xla\ntest --config=xla")
    invoke("configure", "--target=demo", cwd=tmp_path)
    result = invoke(
        "configure", "--target=demo", "--bazel-arg=--config=unused", cwd=tmp_path, expect=1
    )
    assert "overridden by --define=with_xla_support=true" in result.stderr
    (tree / ".bazelrc").write_text((tree / ".bazelrc").read_text().replace(".user", ".other"))
    result = invoke("configure", "--target=demo", cwd=tmp_path, expect=1)
    assert "--copt=-DTF_EXTRA_CUDA_CAPABILITIES=5.0 is not in force" in result.stderr


def test_odd_flags_a_proxys_password_and_damaged_stamps(tree, invoke, no_network, tmp_path):
    """One run, since each starts Bazel. The proxy is never asked for anything."""
    work = tree.parent
    for stamp in [*work.glob("confirmed-*.json"), work / "configured"]:
        stamp.write_bytes(b"\xff")
    (tmp_path / "mine.toml").write_text('[tensorflow.demo]\nflags = ["--copt=-DSAY=two words"]')
    env = {"https_proxy": "http://me:tulip-4711@127.0.0.1:1"}
    invoke("configure", "--target=demo", "--toolchains=mine.toml", cwd=tmp_path, env=env)
    assert "two words" in (work / "logs/flags.log").read_text()
    call("grep", "-rl", "tulip-4711", work, cwd=tmp_path, expect=1)
    shell = ["sh", "-c", 'echo bazel info release | "$@"', "sh", *INVOKE, "shell", "--target=demo"]
    assert "release 6.5.0" in call(*no_network, *shell, cwd=tmp_path, env=env).stdout
    call("grep", "-rl", "tulip-4711", work, cwd=tmp_path, expect=1)


def test_a_wheel_that_ignores_the_card_is_never_blessed(tree, invoke, tmp_path):
    add_line(tree / ".bazelrc.user", "build --copt=-UTF_EXTRA_CUDA_CAPABILITIES")
    for compiles in (True, False):
        message = invoke("build", "--target=demo", cwd=tmp_path, expect=1).stderr
        assert "The minimum required Cuda capability is 5.2" in message
        assert ("Compiling with Bazel" in message) == compiles
        assert [wheel.parent.name for wheel in tmp_path.glob("dist/**/*.whl")] == ["unproven"]


def test_its_tests_run_without_the_one_that_needs_a_single_device(demo, invoke, tmp_path):
    shown = invoke("test", "--target=demo", cwd=tmp_path).stderr
    assert re.search(r"product_test +(\(cached\) )?PASSED", shown)
    assert "one_device_test" not in shown
    everything = "--bazel-arg=--test_tag_filters="
    shown = invoke("test", "--target=demo", everything, cwd=tmp_path, expect=1).stderr
    assert re.search(r"one_device_test +FAILED", shown)


def test_a_c_program_links_against_the_c_library(demo, invoke, home, tmp_path):
    flags = ["--target=demo", "--artifact=libtensorflow"]
    result = invoke("build", *flags, cwd=tmp_path)
    archive = Path(result.stdout.splitlines()[0])
    assert "It holds code that runs on capability 5.0" in result.stderr
    assert record_of(archive)["artifact"] == "libtensorflow"
    with tarfile.open(archive) as members:
        assert {(it.uname, it.gname) for it in members} == {("", "")}
    call("tar", "xf", archive, cwd=tmp_path)
    (tmp_path / "main.c").write_text(
        "#include <stdio.h>\n#include <c_api.h>\n"
        "int main(void) { float a = 6, b = 7, c; demo_square_product(1, &a, &b, &c);"
        ' printf("%g", c); }'
    )
    call(program("gcc"), "main.c", "-Iinclude", "-Llib", "-ldemo", cwd=tmp_path)
    assert call("./a.out", cwd=tmp_path, env={"LD_LIBRARY_PATH": "lib"}).stdout == "42"
    assert "==>" not in invoke("build", *flags, cwd=tmp_path).stderr


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (('"%{capabilities}"', '"7.0"'), "code for sm_70, and none for sm_50"),
        (('"%{cpu_compiler}"', '"/no/such/gcc"'), "The rehearsal exited with status 1"),
    ],
)
def test_a_crosstool_that_would_fail_late_fails_the_rehearsal(
    demo, invoke, patch, tmp_path, change, words
):
    flag = patch("third_party/gpus/crosstool/compiler.py", *change)
    message = invoke("build", "--target=demo", flag, cwd=tmp_path, expect=1).stderr
    assert words in message
    assert "Fetching and analysing" not in message


def test_a_missing_python_package_fails_the_rehearsal_and_is_explained(demo, invoke, tmp_path):
    (tmp_path / "mine.toml").write_text('[tensorflow.demo]\nimports = ["keras_applications"]')
    flags = ["--target=demo", "--toolchains=mine.toml"]
    message = invoke("rehearse", *flags, cwd=tmp_path, expect=1).stderr
    assert re.search(r"error \[[\w-]+\]: .*\n +line \d+: .*keras_applications", message)


def test_the_shell_has_the_toolchain_and_none_of_the_users(demo, home, tmp_path):
    typed = "pwd; nvcc --version; python --version; bazel --version; echo [$MINE]; exit 7"
    env = {**os.environ, "MINE": "1"}
    command = [*INVOKE, "shell", "--target=demo"]
    result = subprocess.run(command, input=typed, env=env, capture_output=True, text=True)
    assert result.returncode == 7
    tree = place_of(record_of(demo)["source_tree"], home)
    for text in (str(tree), "V12.4.131", "3.8.20", "bazel 6.5.0", "[]"):
        assert text in result.stdout


def test_a_lock_made_by_the_script_is_read_back(invoke, tmp_path):
    (tmp_path / "mine.toml").write_text('[helpers."2"]\nconda = ["patchelf"]\nstandalone = true')
    call(sys.executable, "-m", "tfrevive.toolchain.relock", "--toolchains=mine.toml", cwd=tmp_path)
    shown = json.loads(invoke("plan", "--json", "--toolchains=mine.toml", cwd=tmp_path).stdout)
    (pin,) = shown["downloads"]["helpers"]
    assert pin["file"].startswith("patchelf-")
    assert (pin["channel"], pin["checksum_from"]) == ("conda-forge/linux-64", "computed")
