"""The whole wheel's graph, analysed with our flags. Repositories in no registry are stand-ins."""

import re
import shutil
from collections import defaultdict

import pytest

from tests.integration import parts
from tests.real.graph import actions_of, switched_on
from tests.support.plans import plan_for
from tfrevive.bazel.rehearsal_workspace import (
    assumed_programs,
)
from tfrevive.bazel.replacements import declarations
from tfrevive.core.folders import Cache

# Each is entered only after the CPU has been asked: by ruy's Ctx, and by CanAccelerate().
CHOSEN_AT_RUN_TIME = {
    "//tensorflow/tsl/lib/hash:crc32c",
    *(
        f"@ruy//ruy:{part}_{path}"
        for part in ("kernel", "pack", "have_built_path_for")
        for path in ("avx", "avx2_fma", "avx512")
    ),
}
_SHELL_BUILTINS = {"echo", "printf", "test", "true"}
_COMMAND = re.compile(r"(?:^|[;|&(`\n]|\bdo|\bthen)\s*([a-z][\w+-]+)\s")


@pytest.fixture(scope="module", params=["cpu-noavx", "cc35"])
def prepared(request, invoke, real_source, home):
    """The plan, and the flags that make it."""
    settings = list(real_source)
    if request.param == "cc35":
        settings += [f"cuda={parts.cuda_11_8()}", f"cudnn={parts.cudnn_8_6()}"]
    flags = [f"--target={request.param}", *(f"--set={text}" for text in settings)]
    for task in ("setup-toolchain", "configure"):
        invoke(task, *flags, cwd=home)
    return plan_for(request.param, *settings, cache=Cache(home)), flags


@pytest.fixture(scope="module")
def plan(prepared):
    return prepared[0]


@pytest.fixture(scope="module")
def actions(plan, no_network):
    """Those of the wheel, and of every short name that --artifact takes."""
    short = [label for labels in plan.target.release.artifacts.values() for label in labels]
    return actions_of(plan, [*plan.labels, *short], no_network)


@pytest.fixture(scope="module")
def compiles(actions):
    found = [action for action in actions if action.kind == "CppCompile"]
    print(f"{len(found)} compile actions, of {len({action.source for action in found})} sources")
    assert len(found) > 15_000
    return found


def test_every_compile_and_link_uses_our_compiler(plan, actions):
    gcc = str(plan.layout.program("host-gcc"))
    (driver,) = {action.arguments[0] for action in actions if action.kind != "Genrule"}
    if plan.target.backend == "cpu":
        assert driver == gcc
        return
    wrapper = (plan.layout.output_base / driver).read_text()
    assert f"CPU_COMPILER = ('{gcc}')" in wrapper
    assert f"GCC_HOST_COMPILER_PATH = ('{gcc}')" in wrapper
    assert f"NVCC_PATH = '{plan.layout.folder('cuda')}/bin/nvcc'" in wrapper


def test_every_compile_has_our_march_and_no_other(compiles):
    named = {tuple(f for f in action.machine_flags if "-march" in f) for action in compiles}
    assert named == {("-march=x86-64",)}


def test_only_code_that_is_chosen_at_run_time_goes_past_sse3(plan, compiles):
    gcc, wider = plan.layout.program("host-gcc"), defaultdict(set)
    baseline = switched_on(gcc, ("-march=x86-64",))
    floor = switched_on(gcc, ("-march=x86-64", "-msse3"))
    for action in compiles:
        if (allowed := switched_on(gcc, action.machine_flags)) - baseline:
            wider[allowed <= floor].add(action.label)
    assert wider[False] == CHOSEN_AT_RUN_TIME
    # So the floor that the catalogue states is no higher than it need be, either.
    assert "//tensorflow/core/framework:tensor" in wider[True]
    assert plan.target.release.cpu_floor == ("pni",)


def test_kernels_are_compiled_for_our_card_alone(plan, compiles):
    kernels = [action for action in compiles if "cuda" in action.arguments]
    cards = {w.rpartition("=")[2] for action in kernels for w in action.arguments if "=sm_" in w}
    assert cards == {f"sm_{text.replace('.', '')}" for text in plan.target.capabilities}
    assert (len(kernels) > 100) == (plan.target.backend == "cuda")


def test_the_plan_names_the_features_that_are_really_built(plan, compiles):
    sources = {action.source for action in compiles}
    telling = {
        "gcp": "tensorflow/tsl/platform/cloud/gcs_file_system.cc",
        "nccl": "tensorflow/core/nccl/nccl_manager.cc",
    }
    assert all((plan.layout.tree / source).exists() for source in telling.values())
    assert tuple(name for name in telling if telling[name] in sources) == plan.target.features


def test_the_rehearsal_looks_for_every_program_that_a_rule_calls(plan, actions):
    scripts = (action.arguments[-1] for action in actions if action.kind == "Genrule")
    words = {word for script in scripts for word in _COMMAND.findall(script)}
    called = {word for word in words if shutil.which(word, path=plan.environment["PATH"])}
    assert "perl" in called
    assert called - _SHELL_BUILTINS <= set(assumed_programs(plan.target))


def test_the_rehearsal_then_uses_the_workspaces_own_python(prepared, actions, invoke, tmp_path):
    """The pinned Python stands in for the download. Its numpy is not the one that Bazel gives."""
    shown = invoke("rehearse", *prepared[1], cwd=tmp_path).stdout
    assert "runs with Python 3.11.17 and numpy 1.24.4\n" in shown
    assert "runs with Python 3.11.17 and numpy 1.23.5, which the source downloads" in shown


def test_a_replacement_would_get_what_upstream_gives_its_download(plan):
    declared, folder = declarations(plan.layout.tree), plan.layout.tree / "third_party"
    assert declared["flatbuffers"].files == {
        "BUILD.bazel": folder / "flatbuffers/flatbuffers.BUILD",
        "build_defs.bzl": folder / "flatbuffers/build_defs.bzl",
    }
    assert declared["llvm-raw"].files["mlir/run_lit.sh"] == folder / "llvm/run_lit.sh"
    patches = [patch.stem for patch in declared["llvm-raw"].patches]
    assert patches == ["generated", "build", "mathextras", "toolchains", "zstd"]
    assert not declared["llvm-project"].files
    named = [file for d in declared.values() for file in (*d.patches, *d.files.values())]
    assert [file for file in named if not file.is_file()] == []
