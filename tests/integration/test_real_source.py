"""cc35 and cpu-noavx, on TensorFlow 2.14.1's own ./configure, .bazelrc and crosstool."""

import pytest

from tests.integration import parts
from tests.integration.inspecting import cuobjdump_counts, readelf
from tests.integration.kernels import KERNELS, add_kernels
from tests.support.needs import program
from tests.support.plans import plan_for
from tfrevive.bazel.configure import ensure_configured
from tfrevive.core.errors import ReviveError
from tfrevive.core.process import run

SPLIT = "nvcc-gcc=8"


@pytest.fixture(scope="module")
def rehearse(invoke, stand_in_pins):
    def tasks(target, *settings):
        flags = [f"--target={target}", f"--toolchains={stand_in_pins}"]
        flags += (f"--set={text}" for text in settings)
        invoke("setup-toolchain", *flags, cwd=stand_in_pins.parent)
        return invoke("rehearse", *flags, cwd=stand_in_pins.parent).stdout

    return tasks


@pytest.fixture(scope="module")
def split(rehearse):
    """From the component archives, with a GCC of its own for nvcc."""
    return rehearse("cc35", SPLIT)


def test_cc35_is_configured_unattended_as_planned(split, stand_in_pins):
    layout = plan_for("cc35", SPLIT, toolchains=stand_in_pins).layout
    written = (layout.tree / ".tf_configure.bazelrc").read_text().splitlines()
    for line in (
        'build --action_env TF_CUDA_COMPUTE_CAPABILITIES="3.5"',
        f'build --action_env CUDA_TOOLKIT_PATH="{layout.folder("cuda")}"',
        f'build --action_env GCC_HOST_COMPILER_PATH="{layout.program("host-gcc")}"',
        "build --config=cuda",
    ):
        assert line in written
    log = (layout.work / "logs/configure.log").read_text()
    assert "Found CUDA 11.8" in log
    assert "Found cuDNN 8" in log


def test_cc35_is_rehearsed_with_two_compilers(split, stand_in_pins):
    assert "host-gcc 11.4.0, nvcc-gcc 8.5.0, cuda 11.8.89" in split
    work = plan_for("cc35", SPLIT, toolchains=stand_in_pins).layout.work
    library = work / "rehearsal/bazel-bin/libprobe.so"
    assert cuobjdump_counts(library) == {"cubin": {"35": 1}, "ptx": {"35": 1}}
    comments = readelf("--string-dump=.comment", library)
    assert "11.4.0" in comments
    assert "8.5.0" in comments


def test_its_silent_fallback_on_a_bad_capability_is_caught(split, stand_in_pins):
    plan = plan_for("cc35", SPLIT, "capabilities=2.1", toolchains=stand_in_pins, force=True)
    with pytest.raises(ReviveError, match=r"CAPABILITIES as 3\.5,7\.0, not 2\.1") as caught:
        ensure_configured(plan)
    assert "it asked" in caught.value.cause
    ensure_configured(plan_for("cc35", SPLIT, toolchains=stand_in_pins))


@pytest.mark.long
def test_debians_toolkit_compiles_one_of_tensorflows_own_kernels(
    rehearse, stand_in_pins, no_network
):
    own = f"cuda={parts.cuda_11_8()}"
    assert "host-gcc 11.4.0, nvcc-gcc 11.4.0, cuda 11.8.89" in rehearse("cc35", own)
    plan = plan_for("cc35", own, toolchains=stand_in_pins)
    workspace, startup = add_kernels(plan, KERNELS[:1])
    argv = plan.bazel_command("build", "//kernels:kernels.so", startup=startup)
    run([*no_network, *argv], env=plan.environment, cwd=workspace).check("Bazel", "")
    made = workspace / "bazel-bin/kernels/kernels.so"
    assert cuobjdump_counts(made) == {"cubin": {"35": 1}, "ptx": {"35": 1}}
    assert "_ZN10tensorflow" in readelf("--symbols", made)


def test_cpu_noavx_is_configured_and_rehearsed(rehearse, stand_in_pins):
    shown = rehearse("cpu-noavx")
    assert "host-gcc 11.4.0, without AVX" in shown
    assert "Not yet tried: the Python that this source downloads" in shown
    layout = plan_for("cpu-noavx", toolchains=stand_in_pins).layout
    assert "cuda" not in (layout.tree / ".tf_configure.bazelrc").read_text().lower()
    assert "PATH)" not in readelf("-d", layout.work / "rehearsal/bazel-bin/libprobe.so")


@pytest.mark.long
@pytest.mark.parametrize(
    ("target", "release", "python"),
    [
        ("cc35", "2.10.1", "3.9"),
        ("cpu-noavx", "2.11.1", "3.10"),
        ("cpu-noavx", "2.12.1", "3.11"),
        ("cc35", "2.13.1", "3.10"),
    ],
)
def test_a_releases_tools_and_flags_are_rehearsed(
    invoke, stand_in_pins, tmp_path, target, release, python
):
    """No registry has these sources or their exact Bazel. 2.14.1's and Bazel 5.4.1 stand in."""
    pins = stand_in_pins.read_text().replace('[tensorflow."2.14.1"]', f'[tensorflow."{release}"]')
    # The one question that 2.14.1 has added.
    pins = pins.replace(f'"{release}"]', f'"{release}"]\nconfigure = {{ TF_NEED_CLANG = "0" }}')
    (tmp_path / "pins.toml").write_text(pins)
    settings = [f"tensorflow={release}", f"python={python}", "bazel=5.4.1", "host-gcc=9"]
    flags = [f"--target={target}", "--toolchains=pins.toml", *(f"--set={it}" for it in settings)]
    invoke("setup-toolchain", *flags, cwd=tmp_path)
    shown = invoke("rehearse", *flags, cwd=tmp_path).stdout
    assert "host-gcc 9.5.0" in shown
    assert f"runs with Python {python}." in shown
    assert ("Its kernel has code for sm_35" in shown) == (target == "cc35")


def test_golds_options_would_fail_the_rehearsal(invoke, stand_in_pins, tmp_path):
    """Bazel passes them when it finds gold, unless it is told not to."""
    program("ld.gold")
    flags = ["--target=cpu-noavx", f"--toolchains={stand_in_pins}"]
    invoke("setup-toolchain", *flags, cwd=tmp_path)
    result = invoke("rehearse", *flags, "--bazel-arg=--start_end_lib", cwd=tmp_path, expect=1)
    assert "[linker-lacks-start-lib]" in result.stderr


def test_a_stray_avx_flag_fails_the_rehearsal(invoke, rehearse, stand_in_pins, tmp_path):
    flags = ["--target=cpu-noavx", f"--toolchains={stand_in_pins}"]
    invoke("setup-toolchain", *flags, cwd=tmp_path)
    result = invoke("rehearse", *flags, "--bazel-arg=--copt=-mavx", cwd=tmp_path, expect=1)
    assert "compiled with AVX, unlike x86-64" in result.stderr
