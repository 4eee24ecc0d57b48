import json
from dataclasses import replace

import pytest

from tests.support import binaries
from tests.support.binaries import wheel
from tests.support.command import INVOKE, call
from tests.support.plans import MACHINE, errors, plan_for, sha256
from tfrevive.catalog.entries import as_wheel, python_of
from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import OwnArchive
from tfrevive.core.errors import BadInput
from tfrevive.machine.profile import Card
from tfrevive.package.audit import audit
from tfrevive.package.distribution import find_distribution
from tfrevive.plan import retarget_tools
from tfrevive.plan.profile_rules import fitted

NAME = "cc30-retarget"
OFFICIAL = "tensorflow_gpu-2.2.3-cp37-cp37m-manylinux2010_x86_64.whl"
K600 = replace(MACHINE, cards=(Card(vendor="nvidia", name="Quadro K600"),), driver="470.256.02")
NO_AVX = replace(K600, cpu_flags=frozenset({"pni", "ssse3"}))


def versions(plan):
    return [plan.target.tools[key].label for key in ("tensorflow", "python", "cuda", "cudnn")]


def sized(file, size):
    with file.open("wb") as stream:
        stream.truncate(size)
    return file


@pytest.fixture
def compiler(tmp_path):
    """A stand-in library, and a toolchains file that pins it."""
    (library := tmp_path / "libnvidia-ptxjitcompiler.so.470.256.02").write_bytes(b"code")
    (toolchains := tmp_path / "mine.toml").write_text(
        f'[ptx-compiler."470.256.02"]\nlibrary = "{library.name}"\n'
        f'library-sha256 = "{sha256(b"code")}"'
    )
    return library, toolchains


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ([], ["2.2.3", "3.8.20", "10.1.243", "7.6.5+cuda10.1"]),
        (["tensorflow=2.10"], ["2.10.1", "3.10.22", "10.2.89", "8.1.0+cuda10.2"]),
        (["tensorflow=2.6"], ["2.6.2", "3.9.15+tensorflow2.6", "10.2.89", "8.1.0+cuda10.2"]),
        (["python=3.6"], ["2.2.3", "3.6.15", "10.1.243", "7.6.5+cuda10.1"]),
        (["tensorflow=2.1"], ["2.1.4", "3.7.12", "10.1.243", "7.6.5+cuda10.1"]),
        (["tensorflow=1.13"], ["1.13.2", "3.7.12", "10.0.130", "7.6.5+cuda10.0"]),
        (["tensorflow=1.15"], ["1.15.5", "3.7.12", "10.0.130", "7.6.5+cuda10.0"]),
    ],
)
def test_the_release_brings_its_python_and_its_cuda(settings, expected):
    plan = plan_for(NAME, *settings)
    assert (versions(plan), errors(plan)) == (expected, {})
    (pin,) = plan.target.tools["tensorflow"].pins
    assert f"{expected[0]}-cp3{expected[1].split('.')[1]}-" in as_wheel(pin)


def test_every_wheel_has_a_plan_and_a_tag_of_its_own():
    plans = [
        plan_for(NAME, f"tensorflow={label}", f"python={python_of(pin)}")
        for label, tool in load_catalog().tools["tensorflow-wheel"].items()
        for pin in tool.pins
    ]
    assert len({plan.build_tag for plan in plans if not errors(plan)}) == 16


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("tensorflow=2.3.2", "overflow their stack"),
        ("tensorflow=2.14", "2.11 on, Keras"),
        ("tensorflow=1.4.0", "has code for 3.0 already"),
        ("tensorflow=1.12", "Only the pinned.*\n.*1.13.2, 1.14.0, 1.15.5, 2.0.4, 2.1.4, 2.2.3"),
        ("tensorflow=/absent.whl", "not a file"),
        ("python=3.11", "is for Python 3.6, 3.7, 3.8, not 3.11"),
        ("ptx-compiler=535", "no ptx-compiler '535'"),
        ("ptx-compiler=/bin/sh", "not a known PTX compiler"),
        ("ptx-compiler=/absent", "does not exist"),
        ("cuda=none", "no cuda-runtime 'none'"),
        *((f"{key}=1", "means nothing") for key in ("march", "xla", "bazel", "replace.llvm")),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_the_reason(setting, words):
    with pytest.raises(BadInput, match=words):
        plan_for(NAME, setting)


def test_a_source_build_has_no_ptx_compiler():
    with pytest.raises(BadInput, match="means nothing to cc30"):
        plan_for("cc30", "ptx-compiler=470")


@pytest.mark.parametrize(
    ("setting", "finding"),
    [
        ("capabilities=3.5", "retarget-needless"),
        ("capabilities=2.1", "fermi"),
        ("capabilities=3.0,8.6", "cuda-accepts-capabilities"),
        ("cuda=10.2", "tensorflow-wheel-accepts-cuda"),
    ],
)
def test_a_plan_that_cannot_work(setting, finding):
    assert finding in errors(plan_for(NAME, setting))
    assert not errors(plan_for(NAME, setting, force=True))


def test_a_users_wheel_is_known_by_its_size_whatever_its_name(tmp_path):
    plan = plan_for(NAME, f"tensorflow={sized(tmp_path / 'saved (1).whl', 516419111)}")
    assert (plan.inputs["tensorflow"].file, versions(plan)[1]) == (OFFICIAL, "3.7.12")
    assert plan.build_tag == plan_for(NAME, "python=3.7").build_tag
    assert plan.target.tools["tensorflow"].pins == ()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (OFFICIAL, "is cut short: it has 1,000 bytes"),
        (OFFICIAL.replace("2.2.3", "2.3.2"), "overflow their stack"),
        ("mine.whl", "Only the pinned"),
    ],
)
def test_any_other_wheel_is_refused(tmp_path, name, words):
    with pytest.raises(BadInput, match=words):
        plan_for(NAME, f"tensorflow={sized(tmp_path / name, 1000)}")


def test_the_users_compiler_is_a_file_a_folder_or_a_runfile(compiler, tmp_path):
    library, toolchains = compiler
    for path in (library, library.parent):
        plan = plan_for(NAME, f"ptx-compiler={path}", toolchains=toolchains)
        assert plan.target.tools["ptx-compiler"].own_path == library
    runfile = sized(tmp_path / "NVIDIA-Linux-x86_64-470.256.02-no-compat32.run", 10)
    plan = plan_for(NAME, f"ptx-compiler={runfile}")
    assert plan.target.tools["ptx-compiler"].source == OwnArchive(runfile)


def test_the_machines_driver_is_used_only_if_it_is_the_pinned_one(compiler, monkeypatch):
    library, toolchains = compiler

    def chosen(**more):
        return plan_for(NAME, **more).target.tools["ptx-compiler"].own_path

    monkeypatch.setenv("LD_LIBRARY_PATH", "")
    monkeypatch.setattr(retarget_tools, "system_library", lambda name: library)
    assert (chosen(toolchains=toolchains), chosen()) == (library, None)
    monkeypatch.setattr(retarget_tools, "system_library", lambda name: None)
    assert chosen(toolchains=toolchains) is None
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/absent::{library.parent}")
    assert chosen(toolchains=toolchains) == library


@pytest.mark.parametrize(
    ("driver", "compiler"),
    [
        ("390.157", None),
        ("410.104", None),
        ("418.113", "418.113"),
        ("440.33.01", "440.33.01"),
        ("450.51.06", "450.51.06"),
        ("450.80.02", "470.256.02"),
        ("535.183.01", "470.256.02"),
    ],
)
def test_a_driver_gets_only_cubins_that_it_supports(tmp_path, monkeypatch, driver, compiler):
    """The library is a stand-in, which is never called."""
    own = binaries.library(tmp_path / f"libnvidia-ptxjitcompiler.so.{driver}")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    plan = plan_for(NAME)
    if not compiler:
        assert errors(plan)["driver-too-old"].cure == "Install branch 470 of NVIDIA's driver."
        return
    assert (plan.target.tools["ptx-compiler"].version, errors(plan)) == (compiler, {})
    assert plan_for(NAME, run_profile=K600).target.tools["ptx-compiler"].version == "470.256.02"

    # The same driver on another machine.
    monkeypatch.setenv("LD_LIBRARY_PATH", "")
    run_profile = replace(K600, driver=driver)
    elsewhere = plan_for(NAME, run_profile=run_profile)
    is_pinned = compiler != driver
    assert (elsewhere.build_tag == plan.build_tag) == (not errors(elsewhere)) == is_pinned
    if compiler == driver:
        assert errors(elsewhere)["driver-too-old"].cure.endswith(own.name)
        assert not errors(plan_for(NAME, f"ptx-compiler={own}", run_profile=run_profile))


def test_a_cpu_without_avx_is_sent_to_conda_forges_build():
    for where in ({"machine": NO_AVX}, {"run_profile": NO_AVX}):
        assert errors(plan_for(NAME, **where))["needs-avx"].cure.endswith("tensorflow=2.6")
        assert not errors(plan_for(NAME, "tensorflow=2.6", **where))
    findings = plan_for(NAME, run_profile=K600).findings
    assert [finding.id for finding in findings] == ["experimental", "left-out"]
    assert "AVX" in findings[0].cause


def test_the_conda_package_takes_no_other_python():
    with pytest.raises(BadInput, match=r"runs only in python 3\.9\.15"):
        plan_for(NAME, "tensorflow=2.6", "python=3.9.23")


def test_a_driver_too_old_for_the_bridge_is_refused_before_any_work():
    plan = plan_for(NAME, "tensorflow=2.10", run_profile=replace(K600, driver="435.21"))
    assert "needs CUDA 10.2, and so driver 440.33" in errors(plan)["driver-too-old"].cause


@pytest.mark.parametrize(("release", "refused"), [("1.13", True), ("1.14", True), ("1.15", False)])
def test_the_two_oldest_wheels_need_a_newer_glibc(release, refused):
    plan = plan_for(NAME, f"tensorflow={release}", run_profile=replace(K600, glibc="2.17"))
    assert ("runner-glibc" in errors(plan)) == refused


def test_a_profile_adds_its_newer_card_and_leaves_the_cpu_alone():
    mixed = replace(K600, cards=(*K600.cards, Card(vendor="nvidia", name="GTX 1080")))
    target = fitted(load_catalog(), plan_for(NAME).target, mixed, [])
    assert (target.capabilities, target.march) == (("3.0", "6.1"), "sandybridge")


@pytest.mark.parametrize(("cores", "free", "jobs"), [(4, 16000, 4), (16, 2000, 2), (4, 500, 1)])
def test_the_jobs_fit_the_cores_and_the_memory(cores, free, jobs):
    assert plan_for(NAME, machine=replace(MACHINE, cores=cores, available_mb=free)).jobs == jobs


def test_the_method_is_data(tmp_path):
    (file := tmp_path / "mine.toml").write_text(
        '[targets.quick]\nbase = "cc30"\nmethod = "retarget"\n'
        'tensorflow = "2.2"\nptx-compiler = "470"'
    )
    assert plan_for("quick", toolchains=file).build_tag == plan_for(NAME).build_tag


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[targets.cc30]\nmethod = "retarget"', "ptx-compiler is missing"),
        ('[targets.cc30]\nmethod = "cmake"', "method"),
        ('[targets.cc30-retarget]\nmarch = "core2"', "means nothing to the method retarget"),
        ('[tensorflow-wheel."2.0"]\npath = "a.whl"', "wheels is missing"),
        ('[tensorflow-wheel."2.0"]\nwheels = []', "wheels is empty"),
        ('[tensorflow-wheel."2.0"]\nwheels = [{ file = "../a.whl" }]', "package index gives"),
        ('[ptx-compiler."470.1"]\npath = "a.so"', "library is missing"),
        ('[ptx-compiler."470.1"]\nconda = ["a"]', "does not suit a ptx-compiler"),
    ],
)
def test_a_mistake_in_a_users_file(tmp_path, text, words):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(BadInput, match=words):
        load_catalog(tmp_path / "mine.toml")


def test_a_wheel_that_has_lost_its_record_is_known_by_its_version(tmp_path):
    file = wheel(tmp_path, {}, name="tensorflow_gpu-2.1.4+retarget.sm30.sm61")
    distribution = find_distribution(load_catalog(), file, None, [], tmp_path)
    assert (distribution.target.method, distribution.target.capabilities) == (
        "retarget",
        ("3.0", "6.1"),
    )
    assert "needs-avx" in errors(audit(replace(distribution, run_profile=NO_AVX)))


def test_plan_has_the_keys_of_any_target_and_writes_nothing(tmp_path, cache):
    flags = [f"--target={NAME}", "--force"]
    plan = json.loads(call(*INVOKE, "plan", "--json", *flags, cwd=tmp_path).stdout)
    assert (plan["method"], plan["tools"]["ptx-compiler"]) == ("retarget", "470.256.02")
    assert (plan["configure_env"], plan["bazelrc"], plan["command"]) == ({}, [], [])
    assert "experimental" in call(*INVOKE, "--dry", "build", *flags, cwd=tmp_path).stdout
    assert not cache.root.exists()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words", ["configure", "build --bazel-arg=--copt=-O3", "plan --artifact=cc"]
)
def test_what_only_bazel_can_do_is_refused(tmp_path, words):
    result = call(*INVOKE, *words.split(), f"--target={NAME}", cwd=tmp_path, expect=2)
    assert "no Bazel" in result.stderr
