"""What the real source showed that a plan must say."""

from dataclasses import replace

import pytest

from tests.support.binaries import script
from tests.support.plans import MACHINE, errors, plan_for
from tfrevive.core.errors import BadInput


@pytest.mark.parametrize(
    ("march", "flags", "narrowed"),
    [
        ("x86-64", {"avx2"}, True),
        ("core2", {"avx2"}, True),
        ("amdfam10", {"avx2"}, True),
        ("nehalem", {"avx2"}, False),
        ("znver3", {"avx2"}, False),
        ("native", {"pni", "ssse3"}, True),
        ("native", {"pni", "sse4_2"}, False),
    ],
)
def test_sse4_2_is_turned_off_only_for_a_cpu_without_it(march, flags, narrowed):
    plan = plan_for("cpu-noavx", f"march={march}", machine=replace(MACHINE, cpu_flags=flags))
    assert ("--copt=-mno-sse4.2" in plan.flags) == narrowed


@pytest.mark.parametrize("role", ["machine", "run_profile"])
@pytest.mark.parametrize(
    ("flags", "refused"), [("sse sse2", True), ("sse2 pni", False), ("avx", False), ("", False)]
)
def test_a_cpu_without_sse3_is_refused(role, flags, refused):
    plan = plan_for("cpu-noavx", **{role: replace(MACHINE, cpu_flags=frozenset(flags.split()))})
    assert ["SSE3" in finding.cause for finding in errors(plan).values()] == [True] * refused


def test_a_feature_that_cannot_be_left_out_is_named_and_can_still_be_asked_for():
    for plan in (plan_for("cpu-noavx"), plan_for("cpu-noavx", "features=gcp")):
        assert plan.target.features == ("gcp",)
        assert "--config=nogcp" not in plan.flags


def test_only_a_release_that_downloads_its_python_needs_libcrypt():
    fedora = replace(MACHINE, missing_libraries=("libcrypt.so.1",))
    assert "libxcrypt-compat" in errors(plan_for("cc35", machine=fedora))["libcrypt"].cure
    assert errors(plan_for("cc30", machine=fedora)) == {}


def test_a_python_without_its_headers_is_refused(tmp_path):
    script(tmp_path / "python").write_text(
        f"#!/bin/sh\necho python 3.8.10\necho headers {tmp_path}\necho numpy 1.18.5\n"
    )
    own = f"python={tmp_path}/python"
    assert "python3-dev" in errors(plan_for("cc30", own))["python-headers"].cure
    for name in ("Python.h", "pyconfig.h"):
        (tmp_path / name).touch()
    assert errors(plan_for("cc30", own)) == {}


@pytest.mark.parametrize(("memory", "heap"), [(3000, 2048), (24_000, 3000), (256_000, 8192)])
def test_the_heap_follows_the_memory(memory, heap):
    plan = plan_for(machine=replace(MACHINE, memory_mb=memory))
    assert [word for word in plan.bazel if "Xmx" in word] == [f"--host_jvm_args=-Xmx{heap}m"]


def test_a_given_heap_goes_before_the_verb_and_takes_memory_from_the_jobs():
    plan = plan_for(bazel_args=["--host_jvm_args=-Xmx11g", "--copt=-O1"])
    assert plan.bazel[-1] == "--host_jvm_args=-Xmx11g"
    assert (plan.heap_mb, plan.jobs, plan.user_args) == (11 * 1024, 2, ("--copt=-O1",))


@pytest.mark.parametrize(
    ("artifact", "label"),
    [
        ("lite-c", "//tensorflow/lite/c:tensorflowlite_c"),
        ("//tensorflow/c", "//tensorflow/c"),
        ("//:LICENSE", "//:LICENSE"),
        ("@llvm-project//mlir:mlir-tblgen", "@llvm-project//mlir:mlir-tblgen"),
    ],
)
def test_an_artifact_is_a_short_name_or_a_label(artifact, label):
    assert plan_for("cpu-noavx", artifact=artifact).bazel_build()[-1] == label


@pytest.mark.parametrize(
    ("artifact", "words"),
    [
        ("lite_c", "Did you mean 'lite'|Did you mean 'lite-c'"),
        ("//tensorflow/...", "a pattern of many labels"),
        ("//tensorflow:all", "a pattern of many labels"),
        *((text, "one whole Bazel label") for text in ("tensorflow/c:c", "//a //b", "//", "--x")),
    ],
)
def test_anything_else_is_refused_with_an_example(artifact, words):
    with pytest.raises(BadInput, match=words):
        plan_for("cpu-noavx", artifact=artifact)


@pytest.mark.parametrize(
    "line",
    [
        'artifacts.mine = "//a:b"',
        "artifacts.mine = []",
        'artifacts."../up" = ["//a:b"]',
        'cpu-lacks.avx = ["-mno-avx"]',
        'headers = ["a.h>\\n#include <b.h"]',
        'actions.wheel = "many"',
    ],
)
def test_a_mistake_in_a_releases_keys_names_the_key(tmp_path, line):
    (tmp_path / "mine.toml").write_text(f"[tensorflow.demo]\n{line}")
    with pytest.raises(BadInput, match=line.replace(".", " ").split()[0]):
        plan_for("demo", toolchains=tmp_path / "mine.toml")
