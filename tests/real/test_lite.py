"""TF Lite's C library, built from the real source by `invoke build`, and run."""

import re
from pathlib import Path

import pytest

from tests.integration.inspecting import place_of, readelf, record_of
from tests.real.assemble import QUICK
from tests.support.command import call
from tests.support.needs import program

LONGEST_BUILD_SECONDS = 3600


@pytest.fixture(scope="module")
def flags(real_source):
    return ["--target=cpu-noavx", *(f"--set={text}" for text in real_source)]


@pytest.fixture(scope="module")
def built(invoke, flags, tmp_path_factory):
    project = tmp_path_factory.mktemp("lite")
    invoke("setup-toolchain", *flags, cwd=project)
    result = invoke(
        "build", *flags, QUICK, "--artifact=lite-c", cwd=project, timeout=LONGEST_BUILD_SECONDS
    )
    print(result.stderr)
    return Path(result.stdout.splitlines()[0])


@pytest.fixture(scope="module")
def run_model(built, home):
    """The command that runs upstream's add.bin, made as a user would make it."""
    tree = place_of(record_of(built)["source_tree"], home)
    source = Path(__file__).with_name("run_model.c")
    link = [f"-L{built}", f"-Wl,-rpath,{built}", "-ltensorflowlite_c", "-o", "run_model"]
    call(program("gcc"), source, f"-I{tree}", *link, cwd=built.parents[2])
    return [built.parents[2] / "run_model", tree / "tensorflow/lite/testdata/add.bin"]


@pytest.mark.parametrize("cpu", [None, "Nehalem", "core2duo", "qemu64"])
def test_upstreams_model_triples_its_input(run_model, tmp_path, cpu):
    """None of these CPUs has AVX, and qemu64 has nothing past SSE3."""
    emulator = [program("qemu-x86_64"), "-cpu", cpu] if cpu else []
    version, *numbers = call(*emulator, *run_model, cwd=tmp_path).stdout.split()
    assert version == "2.14.1"
    assert list(map(float, numbers)) == [3 * n for n in range(8 * 8 * 3)]


def test_it_is_recorded_and_no_source_was_changed(built, home):
    record = record_of(built)
    assert built.parent.name == "cpu-noavx"
    assert record["labels"] == ["//tensorflow/lite/c:tensorflowlite_c"]
    assert list(record["files"]) == [f"{built.name}/libtensorflowlite_c.so"]
    written = {".bazelrc.user", ".tf_configure.bazelrc", "tools/python_bin_path.sh"}
    assert set(record["changed_files"]) == written
    call("sha256sum", "--check", f"{built.name}.sha256", cwd=built.parent)
    assert str(home) not in readelf("-d", built / "libtensorflowlite_c.so")


def test_one_of_upstreams_own_tests_passes(built, invoke, flags, tmp_path):
    label = "//tensorflow/lite/core/c:common_test"
    shown = invoke("test", *flags, QUICK, f"--tests={label}", cwd=tmp_path).stderr
    assert re.search(rf"{label} +(\(cached\) )?PASSED", shown)
