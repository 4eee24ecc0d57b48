"""As much of cc30 as can be had: its GCC, Python and cuDNN, its installers, and its flags."""

import json
import re
from pathlib import Path

import pytest

from tests.integration import parts
from tests.integration.inspecting import checks_in, cuobjdump_counts, demo_library, record_of
from tests.integration.providing import install
from tests.support.command import call
from tests.support.plans import plan_for, sha256
from tests.support.server import Server, private_certificate
from tfrevive.bazel.bazelrc import conflicts, effective_flags
from tfrevive.bazel.launch import advice, run_bazel, write_truststore
from tfrevive.bazel.preparation import prepare_tree
from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.releases import PACKAGE_TARGET
from tfrevive.core.process import CERTIFICATE_FILES, run
from tfrevive.diagnose.failure import faults_in
from tfrevive.machine.detect import newest_glibcxx
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.setup import prepare_work_folder
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.space import unpacked_size


def test_its_gcc_python_and_cudnn_are_installed_and_work(invoke, cache, tmp_path):
    plan = plan_for("cc30")
    layout, tools = plan.layout, [plan.target.tools[key] for key in ("host-gcc", "python", "cudnn")]
    install(*tools, cwd=tmp_path)
    for tool in tools:
        size = call("du", "-sb", tool.folder(cache.tools), cwd=tmp_path).stdout.split()[0]
        assert int(size) <= unpacked_size(tool)

    script = (
        "import sys, numpy, keras_preprocessing, six, wheel; print(sys.version, numpy.__version__)"
    )
    shown = run([plan.configure_env["PYTHON_BIN_PATH"], "-c", script], env=plan.environment).output
    assert re.fullmatch(r"3\.8\.20 .* 1\.18\.5\n", shown, re.DOTALL)

    # The real cudnn.h needs CUDA's headers, so its one function is declared here.
    (tmp_path / "main.cc").write_text(
        '#include <iostream>\nextern "C" size_t cudnnGetVersion();\n'
        'int main() { std::cout << __VERSION__ << " " << cudnnGetVersion(); }'
    )
    cudnn = layout.folder("cudnn")
    gcc = plan.configure_env["GCC_HOST_COMPILER_PATH"]
    command = [gcc, "main.cc", f"-L{cudnn}/lib", "-lcudnn", "-lstdc++", "-o", "main"]
    run(command, env=plan.environment, cwd=tmp_path).check("gcc", "")
    assert run([tmp_path / "main"], env={"LD_LIBRARY_PATH": f"{cudnn}/lib"}).output == "7.5.0 7605"
    assert str(cache.root).encode() not in (tmp_path / "main").read_bytes()
    assert "#define CUDNN_MAJOR 7" in (cudnn / "include/cudnn.h").read_text()

    audit = invoke("audit", "--json", f"--wheel={cudnn}/lib/libcudnn.so.7", cwd=tmp_path)
    assert json.loads(audit.stdout)["cubin"]["30"] == 224


@pytest.mark.parametrize("label", [k for k, t in load_catalog().tools["gcc"].items() if t.pins])
def test_each_gccs_stated_glibcxx_is_that_of_its_own_library(cache, tmp_path, label):
    gcc = load_catalog().tools["gcc"][label]
    install(gcc, cwd=tmp_path)
    driver = plan_for("demo", f"host-gcc={label}").layout.program("host-gcc")
    library = call(driver, "-print-file-name=libstdc++.so", cwd=tmp_path).stdout.strip()
    assert newest_glibcxx(Path(library)) == gcc.glibcxx


def test_the_bundled_tree_builds_through_its_installers(invoke, stand_in_pins, tmp_path):
    """nvcc 11.8 cannot make sm_30, so this builds for the oldest card that it can."""
    overrides = [
        "tensorflow=demo",
        "cuda=11.8.89+runfile",
        "cudnn=" + str(parts.cudnn_8_6()),
        "bazel=2.1",
    ]
    flags = [f"--set={text}" for text in (*overrides, "capabilities=3.5")]
    flags += ["--target=cc30", f"--toolchains={stand_in_pins}"]
    invoke("setup-toolchain", *flags, cwd=tmp_path)
    wheel = Path(invoke("build", *flags, cwd=tmp_path).stdout.splitlines()[0])
    confirmed = record_of(wheel)["confirmed"]
    assert (confirmed["cuda"], confirmed["bazel"], confirmed["nvcc-gcc"]) == (
        "11.8.89",
        "2.1.0",
        "7.5.0",
    )
    assert cuobjdump_counts(demo_library(wheel, tmp_path)) == {"cubin": {"35": 1}, "ptx": {"35": 1}}
    checks = checks_in(invoke("smoke", "--json", cwd=tmp_path))
    assert (checks["matmul"]["status"], checks["accepts 3.5"]["status"]) == ("passed", "simulated")


@pytest.fixture
def cc30_flags(demo, stand_in_pins, cache, tmp_path):
    """cc30's plan with Bazel 2.1, on the bundled tree. Nothing is compiled, so any nvcc will do."""
    # The miniature takes the place of the 2.3.2 archive, and of the rules_docker one.
    text = '[tensorflow."2.3.2"]\nbundled = "demo"\n'
    text += '[repository.rules_docker-251f6a6]\nbundled = "demo"\n'
    (tmp_path / "mine.toml").write_text(stand_in_pins.read_text() + text)
    plan = plan_for("cc30", "bazel=2.1", "cuda=12", toolchains=tmp_path / "mine.toml")
    provide([t for key, t in plan.target.tools.items() if key != "cudnn"], cache, Sources())
    prepare_work_folder(plan)
    prepare_tree(plan)
    write_truststore(plan.layout.truststore)
    return plan


def test_bazel_2_1_accepts_every_flag_and_shows_their_effect(cc30_flags, no_network):
    plan = cc30_flags

    def bazel(*arguments):
        argv = [*no_network, *plan.bazel, *arguments]
        return run(argv, env=plan.environment, cwd=plan.layout.tree).check("Bazel", "").output

    def compiler_line(*flags):
        query = f'inputs(".*/ops.cc", mnemonic("CppCompile", deps({PACKAGE_TARGET})))'
        return bazel("aquery", *plan.local_args, *flags, query).partition("Command Line")[2]

    same = [flag for flag in plan_for("cc30").flags if "/" not in flag]
    assert [flag for flag in plan.flags if "/" not in flag] == same
    bazel(*plan.bazel_build("--nobuild")[len(plan.bazel) :])
    line = compiler_line()
    assert "-DTF_EXTRA_CUDA_CAPABILITIES=3.0" in line
    assert "-march=x86-64" in line
    assert "WITH_XLA" not in line
    assert "-DWITH_XLA" in compiler_line("--config=xla")

    # The product's own reading of the flags agrees with what reached the compiler.
    for extra, count in (([], 0), (["--config=xla"], 1)):
        flags = effective_flags(bazel("info", "--announce_rc", *extra, "release"), extra)
        assert len(list(conflicts(plan, flags))) == count
        assert "--define=no_nccl_support=true" in flags


def test_bazels_old_jdk_trusts_the_users_roots_and_takes_files_by_hand(
    cc30_flags, cache, tmp_path, monkeypatch
):
    plan, workspace = cc30_flags, cc30_flags.layout.tree / "WORKSPACE"
    certificate = private_certificate(tmp_path)
    for name in CERTIFICATE_FILES:
        monkeypatch.delenv(name, raising=False)
    original = workspace.read_text()

    def fetch(name, url, data):
        workspace.write_text(
            f'{original}load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_file")\n'
            f'http_file(name = "{name}", urls = ["{url}/{name}"], sha256 = "{sha256(data)}")\n'
        )
        argv = [*plan.bazel, "build", "--nobuild", *plan.local_args, f"@{name}//file"]
        try:
            return run_bazel(plan, argv, tmp_path / "log")
        finally:
            workspace.write_text(original)

    with Server(certificate) as server:
        server.files["served"] = b"one"
        refused = fetch("served", server.url, b"one")
        assert "unable to find valid certification path" in refused.output
        assert str(cache.downloads) in advice(plan, faults_in(tmp_path / "log"))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert fetch("served", server.url, b"one").ok
        (cache.downloads / "by_hand").write_bytes(b"two")
        assert fetch("by_hand", server.url, b"two").ok
    assert [name for name, _ in server.requests] == ["served"]
