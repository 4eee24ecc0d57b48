import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.plans import MACHINE, errors, plan_for
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache


def test_cc30_is_the_whole_recipe(cache):
    plan = plan_for()
    shown, layout = plan.to_json(), plan.layout
    versions = {"tensorflow": "2.3.2", "cuda": "10.1.243", "cudnn": "7.6.5", "bazel": "3.1.0"}
    versions |= {"python": "3.8.20", "host-gcc": "7.5.0", "nvcc-gcc": "7.5.0"}
    assert versions.items() <= shown["tools"].items()
    gcc = layout.folder("host-gcc")
    answers = {
        "TF_ENABLE_XLA": "0",
        "TF_NEED_CUDA": "1",
        "TF_CUDA_CLANG": "0",
        "TF_CUDA_COMPUTE_CAPABILITIES": "3.0",
        "TF_CUDA_PATHS": f"{layout.folder('cuda')},{layout.folder('cudnn')}",
        "GCC_HOST_COMPILER_PATH": f"{gcc}/bin/x86_64-conda-linux-gnu-gcc",
    }
    assert answers.items() <= shown["configure_env"].items()
    for flag in (
        "--define=with_xla_support=false",
        "--copt=-DTF_EXTRA_CUDA_CAPABILITIES=3.0",
        *(f"--config=no{feature}" for feature in ("nccl", "aws", "gcp", "hdfs")),
        "--copt=-march=x86-64",
        "--distinct_host_configuration=false",
        "--linkopt=-Wl,-z,noexecstack",
        "--action_env=PYTHONNOUSERSITE=1",
        f"--action_env=GCC_HOST_COMPILER_PREFIX={gcc}/x86_64-conda-linux-gnu/bin",
        f"--override_repository=io_bazel_rules_docker={layout.folder('io_bazel_rules_docker')}",
    ):
        assert f"build {flag}" in shown["bazelrc"]
    assert {"--nohome_rc", "--nosystem_rc", "--host_jvm_args=-Xmx2048m"} <= set(shown["command"])
    everything = str(shown)
    for unwanted in ("--config=opt", "native", "TF_SYSROOT", "LD_LIBRARY_PATH", "host_action_env"):
        assert unwanted not in everything
    assert shown["findings"] == []
    assert not cache.root.exists()


def test_the_users_environment_changes_nothing(monkeypatch):
    before = plan_for().to_json()
    for name in ("CC", "PATH", "PYTHONPATH", "CONDA_PREFIX", "TF_ENABLE_XLA", "https_proxy"):
        monkeypatch.setenv(name, "/mine")
    assert plan_for().to_json() == before


@pytest.mark.parametrize(
    ("typed", "answer", "macros"),
    [
        ("3.5, 3.0", "3.0,3.5", ["3.0"]),
        ("sm_30", "3.0", ["3.0"]),
        ("30 compute_61", "3.0,6.1", ["3.0"]),
        ("3.5", "3.5", []),
    ],
)
def test_the_gate_opens_for_the_lowest_card_only_when_needed(typed, answer, macros):
    plan = plan_for("cc30", f"capabilities={typed}")
    assert plan.configure_env["TF_CUDA_COMPUTE_CAPABILITIES"] == answer
    assert [flag.rpartition("=")[2] for flag in plan.flags if "TF_EXTRA" in flag] == macros


def test_nvcc_follows_the_host_gcc_unless_set():
    both = plan_for("cc30", "host-gcc=8").target
    assert (both.tools["nvcc-gcc"].version, both.splits_compilers) == ("8.5.0", False)
    split = plan_for("cc30", "host-gcc=11", "nvcc-gcc=7")
    assert split.target.splits_compilers
    assert "gcc-11.4.0" in split.configure_env["GCC_HOST_COMPILER_PATH"]
    assert split.layout.work != plan_for().layout.work


def test_a_replaced_compiler_of_the_users_gets_a_new_work_folder(tmp_path):
    (tmp_path / "gcc-9").touch(0o755)
    (tmp_path / "gcc").symlink_to("gcc-9")
    first = plan_for("demo", f"host-gcc={tmp_path}/gcc")
    assert first.configure_env["GCC_HOST_COMPILER_PATH"] == str(tmp_path / "gcc-9")
    work = first.layout.work
    (tmp_path / "gcc-9").write_text("upgraded")
    assert plan_for("demo", f"host-gcc={tmp_path}/gcc").layout.work != work


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("cudaa=10.1", "Did you mean 'cuda'"),
        ("gcc=7", "Did you mean 'nvcc-gcc'"),
        ("cuda", "has no value"),
        ("cuda=1", "has no cuda '1'"),
        ("capabilities=3", "not a compute capability"),
        ("capabilities=3,0", "not a compute capability"),
        ("march=x86-64 -O0", "not a CPU name"),
        ("march=Nehalem", "Did you mean 'nehalem'"),
        ("xla=maybe", "true or false"),
        ("host-gcc=/no/gcc", "not an executable file"),
        ("cuda=/", "holds bin/nvcc"),
        ("tensorflow=/", "holds configure"),
        ("features=ncl", "Did you mean 'nccl'"),
        ("patches=absent.diff", "not a patch file"),
        ("replace.a/b=/", "not a repository's name"),
        ("computecpp=1", "both CUDA and SYCL"),
    ],
)
def test_a_bad_override_is_explained(override, words):
    with pytest.raises(BadInput, match=words):
        plan_for("cc30", override)


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"system": "Darwin", "glibc": None}, "platform"),
        ({"architecture": "aarch64"}, "platform"),
        ({"glibc": "2.12"}, "glibc"),
        ({"glibcxx": "3.4.21"}, "libstdcxx"),
        ({"glibcxx": "3.4.9"}, "libstdcxx"),
        ({"missing_programs": ("which",)}, "host-programs"),
    ],
)
def test_the_plan_is_for_the_machine_described(change, rule):
    assert list(errors(plan_for(machine=replace(MACHINE, **change)))) == [rule]


@pytest.mark.parametrize(("cores", "memory", "jobs"), [(4, 16000, 4), (8, 8000, 2), (2, 2000, 1)])
def test_jobs_fit_cores_and_memory(cores, memory, jobs):
    machine = replace(MACHINE, cores=cores, memory_mb=memory)
    assert f"--jobs={jobs}" in plan_for(machine=machine).bazel_build()


def test_jobs_leave_other_programs_their_memory():
    assert plan_for(machine=replace(MACHINE, available_mb=7000)).jobs == 2


@pytest.mark.parametrize("root", ["/a b", "/a,b", "/a:b", "/a'b", "/a$b", "/café", "/" + "a" * 90])
def test_a_cache_path_that_would_break_the_build_is_refused(root):
    assert "TF_REVIVE_HOME" in errors(plan_for(cache=Cache(Path(root))))["cache-path"].cure


def test_a_flag_stays_one_word_in_the_bazelrc(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text('[tensorflow."2.3.2"]\nflags = ["--copt=-DX=\\"a b\\" # c"]\n')
    line = plan_for(toolchains=file).bazelrc[0]
    assert shlex.split(line, comments=True) == ["build", '--copt=-DX="a b" # c']
