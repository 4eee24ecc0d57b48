"""Faults that would end a real build after hours. Each is mended, or found before the compile."""

import shutil
import subprocess
import uuid

import pytest

from tests.support.command import INVOKE, call
from tests.support.needs import missing, program
from tests.support.plans import plan_for, sha256
from tfrevive.plan.layout import TRIPLET


@pytest.fixture
def checkout(demo, tmp_path):
    return shutil.copytree(plan_for("demo").layout.folder("tensorflow"), tmp_path / "checkout")


def test_a_gcc_without_crypt_h_is_refused_if_the_users_and_mended_if_ours(demo, invoke, tmp_path):
    layout = plan_for("demo").layout
    header = layout.folder("host-gcc") / TRIPLET / "sysroot/usr/include/crypt.h"
    header.unlink()
    own = ["--target=demo", f"--set=host-gcc={layout.program('host-gcc')}"]
    message = invoke("setup-toolchain", *own, cwd=tmp_path, expect=2).stderr
    assert "crypt.h: No such file" in message
    message = invoke("rehearse", *own, "--force", cwd=tmp_path, expect=1).stderr
    assert "[crypt-header-missing]" in message

    result = invoke("rehearse", "--target=demo", cwd=tmp_path)
    assert "Unpacking" not in result.stderr
    assert "An extension compiles, imports and runs with Python 3.8.20 and numpy" in result.stdout
    for kind in ("host tool", "program"):
        assert f"A {kind} made by 7.5.0 runs, linked from several libraries" in result.stdout


def test_debians_python_is_refused_with_a_pinned_gcc_and_works_with_debians(demo, invoke, tmp_path):
    script = "import os, sysconfig; os.stat(sysconfig.get_path('include') + '/Python.h')"
    if subprocess.run([program("/usr/bin/python3"), "-c", script]).returncode:
        missing("python3-dev is not installed")
    flags = ["--target=demo", "--set=python=/usr/bin/python3"]
    message = invoke("build", *flags, cwd=tmp_path, expect=2).stderr
    assert "[python-headers]" in message
    assert "--set host-gcc=/usr/bin/gcc" in message
    message = invoke("rehearse", *flags, "--force", cwd=tmp_path, expect=1).stderr
    assert "[python-headers-outside-sysroot]" in message
    cure = ["--set=host-gcc=/usr/bin/gcc", "--set=nvcc-gcc=7"]
    invoke("setup-toolchain", *flags, *cure, cwd=tmp_path)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('programs = ["absent-program"]', "programs that are missing: absent-program."),
        ('headers = ["sys/random.h"]', "sys/random.h: No such file"),
    ],
)
def test_what_a_release_takes_for_granted_is_looked_for(demo, invoke, tmp_path, line, words):
    (tmp_path / "mine.toml").write_text(f"[tensorflow.demo]\n{line}")
    flags = ["--target=demo", "--toolchains=mine.toml"]
    assert words in invoke("rehearse", *flags, cwd=tmp_path, expect=1).stderr


def test_a_downloaded_python_is_rehearsed_before_the_compile(checkout, invoke, tmp_path):
    """This tree's own Python, unlike the pinned one, has no headers."""
    public = 'package(default_visibility = ["//visibility:public"])\ncc_library(name = "headers")\n'
    for package, more in (("python_runtime", ""), ("py/numpy", 'py_library(name = "numpy")')):
        (checkout / "third_party" / package).mkdir(parents=True)
        (checkout / "third_party" / package / "BUILD").write_text(public + more)
    (tmp_path / "mine.toml").write_text("[tensorflow.demo]\ndownloads-python = true")
    flags = ["--target=demo", "--toolchains=mine.toml", f"--set=tensorflow={checkout}"]
    message = invoke("build", *flags, cwd=tmp_path, expect=1).stderr
    assert "[python-headers-missing]" in message.partition("that the source downloads")[2]
    assert "Compiling with Bazel" not in message


def test_a_dependency_whose_download_fails_once_is_tried_again(checkout, server, tmp_path):
    server.files["dependency"] = data = uuid.uuid4().bytes
    server.faults["dependency"] = [404]
    with (checkout / "WORKSPACE").open("a") as workspace:
        workspace.write(
            'load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_file")\n'
            f'http_file(name = "some-data", urls = ["{server.url}/dependency"],'
            f' sha256 = "{sha256(data)}")\n'
        )
    rule = 'genrule(name = "copy", srcs = ["@some-data//file"], outs = ["out"], cmd = "cp $< $@")'
    (checkout / "tools/BUILD").write_text(rule)
    flags = ["--target=demo", f"--set=tensorflow={checkout}", "--artifact=//tools:copy"]
    result = call(*INVOKE, "build", *flags, cwd=tmp_path)
    assert result.stderr.count("A download failed. Trying again") == 1
    assert [file.read_bytes() for file in tmp_path.glob("dist/demo/*/out")] == [data]
