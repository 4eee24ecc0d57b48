"""Mirrors, caches and clusters: the demo built with no network, or with others' help."""

import json
import re
import shlex
import sys
import uuid
from pathlib import Path

import pytest

from tests.integration import clusters
from tests.integration.inspecting import checks_in, demo_info, record_of
from tests.integration.parts import official_wheel
from tests.support.command import INVOKE, call
from tests.support.plans import plan_for, sha256
from tfrevive.core.files import disk_usage, remove_tree, sha256_of
from tfrevive.mirror.packages import glibc_of

pytestmark = pytest.mark.long

PASSWORD = "tulip-4711"
DOWNLOAD = """
load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_file")
http_file(name = "dependency", urls = ["{url}"], sha256 = "{checksum}")
"""


def summary(result):
    return re.search(r"INFO: \d+ process.*", result.stderr.partition("Compiling with Bazel")[2])[0]


@pytest.fixture
def fresh(demo):
    remove_tree(plan_for("demo").layout.output_base)
    return ["--target=demo", f"--bazel-arg=--per_file_copt=.*@-DRUN={uuid.uuid4().hex}"]


@pytest.fixture
def empty_home(tmp_path_factory):
    yield (folder := tmp_path_factory.mktemp("h"))
    remove_tree(folder)


def test_a_mirror_serves_an_empty_cache_with_no_network(
    demo, invoke, no_network, server, empty_home, tmp_path
):
    """The source is a user's checkout, which has been given a download of its own."""
    checkout = tmp_path / "checkout"
    call("cp", "-r", plan_for("demo").layout.folder("tensorflow"), checkout, cwd=tmp_path)
    server.files["dependency"] = data = uuid.uuid4().bytes
    with (checkout / "WORKSPACE").open("a") as workspace:
        workspace.write(DOWNLOAD.format(url=f"{server.url}/dependency", checksum=sha256(data)))
    build = checkout / "tensorflow/tools/pip_package/BUILD"
    build.write_text(build.read_text().replace("data = [", 'data = ["@dependency//file",'))
    flags = ["--target=demo", "--set=tensorflow=checkout"]
    mirror = tmp_path / "my mirror"
    said = invoke("fetch", *flags, f"--to={mirror}", cwd=tmp_path).stderr
    manifest = json.loads((mirror / "tf-revive-mirror.json").read_text())
    assert manifest["format"] == 1
    assert sha256(data) in manifest["files"].values()
    assert {name: sha256_of(mirror / name) for name in manifest["files"]} == manifest["files"]
    compiled = [name for name in manifest["files"] if name.endswith("x86_64.whl")]
    assert compiled
    assert {glibc_of(name) for name in compiled} <= {"2.5", "2.12", "2.17"}

    # That machine has a Python and the mirror: no tf-revive, and no certificates either.
    (tmp_path / "no roots").mkdir()
    (tmp_path / "no roots.pem").touch()
    (tmp_path / "tasks.py").write_text("raise SystemExit('the wrong tasks.py')")
    env = {"TF_REVIVE_HOME": empty_home, "JUPYTER_DATA_DIR": tmp_path, "PIP_FIND_LINKS": ""}
    env |= {"SSL_CERT_FILE": tmp_path / "no roots.pem", "SSL_CERT_DIR": tmp_path / "no roots"}
    call(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    start = shlex.split(said.partition("To install tf-revive from it: ")[2])
    call(*no_network, "venv/bin/python", "-m", *start, cwd=tmp_path, env=env)

    def offline(*argv):
        argv += (f"--mirror={mirror}", "--offline")
        return call(*no_network, "venv/bin/tf-revive", *argv, cwd=tmp_path, env=env)

    offline("build", *flags)
    assert checks_in(offline("smoke", "--json"))["matmul"]["status"] == "passed"
    offline("install", "--into=env", "--kernel", "--target=demo")
    script = "import ipykernel, tfrevive_demo as d; print(d.matmul([[6]], [[7]]))"
    assert call("env/venv/bin/python", "-c", script, cwd=tmp_path).stdout == "[[42.0]]\n"

    offline("fetch", *flags, "--to=second")
    second = json.loads((tmp_path / "second/tf-revive-mirror.json").read_text())["files"]
    assert second == {name: manifest["files"][name] for name in second}
    assert all(name.startswith("bazel-sha256-") for name in manifest["files"].keys() - second)

    # After real use, nothing is taken for the user's.
    shown = call(*INVOKE, "clean", "--yes", "--downloads", cwd=tmp_path, env=env).stdout
    assert re.findall(r"keep .*B  (.*)", shown) == ["Logs"]
    assert disk_usage(empty_home) < 10**7
    assert call("env/venv/bin/python", "-c", script, cwd=tmp_path).stdout == "[[42.0]]\n"


def test_a_mirror_for_an_official_wheel_installs_it_with_no_network(
    invoke, no_network, empty_home, tmp_path
):
    wheel = f"--wheel={official_wheel('2.3.2')}"
    invoke("fetch", wheel, "--to=mirror", cwd=tmp_path)
    flags = [wheel, "--into=env", "--mirror=mirror", "--offline"]
    env = {"TF_REVIVE_HOME": empty_home, "PIP_FIND_LINKS": ""}
    shown = call(*no_network, *INVOKE, "install", *flags, cwd=tmp_path, env=env).stdout
    assert "libcudnn.so.7, " in shown


def test_the_disk_cache_outlives_the_output_but_not_a_change_of_compiler(invoke, fresh, tmp_path):
    flags = [*fresh, f"--disk-cache={tmp_path}/disk"]
    assert "8 local" in summary(invoke("build", *flags, cwd=tmp_path))
    remove_tree(plan_for("demo").layout.output_base)
    remove_tree(tmp_path / "dist")
    again = summary(invoke("build", *flags, cwd=tmp_path))
    assert "8 disk cache hit" in again
    assert "local" not in again
    invoke("setup-toolchain", "--target=demo", "--set=host-gcc=8", cwd=tmp_path)
    other = invoke("build", *flags, "--set=host-gcc=8", cwd=tmp_path)
    assert "cache hit" not in summary(other)
    assert demo_info(Path(other.stdout.splitlines()[0]), tmp_path)["nvcc_gcc"] == "8.5.0"


def test_a_clean_output_base_is_filled_from_nginx_and_the_password_is_kept_nowhere(fresh, tmp_path):
    layout, results = plan_for("demo").layout, []
    with (
        clusters.private_network() as network,
        clusters.nginx_cache(network, tmp_path / "nginx", "builder", PASSWORD) as url,
    ):
        flags = [*fresh, f"--remote-cache={url.replace('//', f'//builder:{PASSWORD}@')}"]
        flags += [f"--bazel-arg=--remote_header=X-Token=Bearer {PASSWORD}"]
        for _ in range(2):
            remove_tree(layout.output_base)
            remove_tree(tmp_path / "dist")
            results.append(call(*network, *INVOKE, "build", *flags, cwd=tmp_path))
    assert "8 local" in summary(results[0])
    assert "8 remote cache hit" in summary(results[1])
    assert "local" not in summary(results[1])
    assert ("GET", 200) in {
        (m, status) for m, _, status in clusters.cache_requests(tmp_path / "nginx")
    }
    wheel = Path(results[1].stdout.splitlines()[0])
    assert demo_info(wheel, tmp_path)["host_gcc"] == "7.5.0"
    assert f"--remote_cache={url}" in record_of(wheel)["command"]
    assert all(PASSWORD not in result.stdout + result.stderr for result in results)
    call("grep", "-rl", PASSWORD, layout.work, tmp_path / "dist", cwd=tmp_path, expect=1)


def test_a_real_cluster_runs_the_actions(fresh, tmp_path):
    with (
        clusters.private_network() as network,
        clusters.execution_cluster(network, tmp_path / "cluster") as url,
    ):
        result = call(*network, *INVOKE, "build", *fresh, f"--remote-executor={url}", cwd=tmp_path)
    assert "8 remote" in summary(result)
    assert "local" not in summary(result)
    assert clusters.actions_run(tmp_path / "cluster") >= 8
    assert demo_info(Path(result.stdout.splitlines()[0]), tmp_path)["nvcc_gcc"] == "7.5.0"
