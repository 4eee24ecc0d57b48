"""sycl, with a real Bazel of its age and GCC, and stand-ins for the fork and ComputeCpp."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.integration import parts
from tests.integration.inspecting import record_of
from tests.support.binaries import stand_in_computecpp
from tests.support.command import call
from tests.support.git import commit_all, git_server
from tfrevive.core.files import sha256_of

FILE = "ComputeCpp-stand-in.tar.gz"


@pytest.fixture
def flags(server, tmp_path):
    def with_computecpp(abi):
        stand_in_computecpp(tmp_path / "ComputeCpp-CE", abi=abi)
        (tmp_path / "ComputeCpp-CE/made-for").write_text(tmp_path.name + commit)
        call("tar", "czf", FILE, "ComputeCpp-CE", cwd=tmp_path)
        (tmp_path / "mine.toml").write_text(
            f'[tensorflow."1.9.0+codeplay"]\ngit = "{url}"\ncommit = "{commit}"\n'
            "build-disk-mb = 500\n"  # The stand-in is tiny; the real fork asks for 30 GB free.
            f'[computecpp."1.0.3"]\nurl = "{server.url}/{abi}-{commit}-{FILE}"\n'
            f'unpack = "archive"\nsha256 = "{sha256_of(tmp_path / FILE)}"\n'
        )
        (tmp_path / "mirror").mkdir()
        supplied = tmp_path / f"mirror/{abi}-{commit}-{FILE}"
        bazel = f"--set=bazel={parts.release_bazel('0.17.2')}"
        return ["--target=sycl", "--toolchains=mine.toml", "--mirror=mirror", bazel], supplied

    fork = shutil.copytree(Path(__file__).with_name("stand_in_fork"), tmp_path / "fork")
    commit = commit_all(fork)
    with git_server(fork) as url:
        yield with_computecpp


@pytest.mark.long
def test_from_two_dead_downloads_to_a_wheel(flags, invoke, tmp_path):
    flags, supplied = flags(abi=1)
    message = invoke("setup-toolchain", *flags, cwd=tmp_path, expect=1).stderr
    assert f"{supplied.name}\n    sha256 {sha256_of(tmp_path / FILE)}" in message
    assert "HTTP status 404" in message
    supplied.write_bytes(b"another file")
    assert "wrong checksum" in invoke("setup-toolchain", *flags, cwd=tmp_path, expect=1).stderr
    shutil.copy(tmp_path / FILE, supplied)
    invoke("setup-toolchain", *flags, cwd=tmp_path)

    message = invoke("build", *flags, cwd=tmp_path, expect=1).stderr
    assert "eigen_archive" in message
    assert "--set replace.NAME=PATH" in message
    assert "Compiling with Bazel" not in message

    (tmp_path / "eigen-3").mkdir()
    (tmp_path / "eigen-3/Core.h").write_text('#define EIGEN_WORD "seven.."')
    call("tar", "czf", "eigen.tgz", "eigen-3", cwd=tmp_path)
    result = invoke("build", *flags, "--set=replace.eigen=eigen.tgz", cwd=tmp_path, expect=2)
    assert "Did you mean 'eigen_archive'" in result.stderr
    result = invoke("build", *flags, "--set=replace.eigen_archive=eigen.tgz", cwd=tmp_path)
    wheel = Path(result.stdout.splitlines()[0])
    assert {"--config=sycl", "--define=using_sycl=true"} <= set(record_of(wheel)["effective_flags"])
    assert json.loads(invoke("audit", "--json", cwd=tmp_path).stdout)["target"] == "sycl"
    shutil.unpack_archive(wheel, tmp_path / "wheel", "zip")
    script = "import ctypes; print(ctypes.CDLL('wheel/fork/libfork.so').answer())"
    env = {"LD_LIBRARY_PATH": tmp_path / "ComputeCpp-CE/lib"}
    assert call(sys.executable, "-c", script, cwd=tmp_path, env=env).stdout == "7\n"


def test_the_library_overrules_what_the_catalogue_says_of_its_abi(flags, invoke, tmp_path):
    flags, supplied = flags(abi=0)
    shutil.copy(tmp_path / FILE, supplied)
    without_mirror = [flag for flag in flags if flag != "--mirror=mirror"]
    for task, given in (("setup-toolchain", flags), ("plan", without_mirror)):
        result = invoke(task, *given, cwd=tmp_path, expect=2)
        assert "computecpp 1.0.3 has the older one" in result.stdout + result.stderr
