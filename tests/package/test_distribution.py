import os

import pytest

from tests.support.binaries import wheel
from tests.support.command import ROOT
from tests.support.plans import sha256
from tfrevive.catalog.load import load_catalog
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import beside
from tfrevive.package.distribution import find_distribution
from tfrevive.package.libraries import libraries_for
from tfrevive.runtime.environment import python_for, requirements_for

RECORD = (ROOT / "tests/formats/record-1.json").read_text()


def distribution(file, name=None, *overrides, dist=None):
    return find_distribution(load_catalog(), file, name, overrides, dist or file.parent)


def recorded(folder, text=RECORD, **naming):
    file = wheel(folder, {}, **naming)
    beside(file, ".json").write_text(text.replace("WHEEL_SHA256", sha256(file.read_bytes())))
    return file


def described(found):
    return found.target.name, found.target.capabilities, found.target.march


def test_flags_come_before_the_record_and_the_record_before_the_default(tmp_path):
    file = recorded(tmp_path, tag="py3-none-any")
    assert described(distribution(file)) == ("my-laptop", ("3.5", "5.0"), "core2")
    assert described(distribution(file, "my-laptop")) == ("my-laptop", ("3.5", "5.0"), "core2")
    assert python_for(distribution(file)).version == "3.7.12"
    assert described(distribution(file, None, "march=k8")) == ("my-laptop", ("3.5", "5.0"), "k8")
    assert described(distribution(file, "demo")) == ("demo", ("5.0",), "x86-64")
    beside(file, ".json").unlink()
    assert described(distribution(file)) == ("any-machine", (), "x86-64")


def test_a_record_cannot_name_a_program_to_run(tmp_path):
    file = recorded(tmp_path, RECORD.replace("3.7.12", "/bin/sh"), tag="py3-none-any")
    assert python_for(distribution(file)).version == "3.8.20"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (RECORD[:50], "not a whole build record"),
        ("[]", "not a whole build record"),
        (RECORD.replace("my-laptop", "../../up"), "not a whole build record"),
        (RECORD.replace('"format": 1', '"format": 2'), "Upgrade"),
        (RECORD.replace("WHEEL_SHA256", "0"), "not the file that its build record describes"),
    ],
    ids=len,
)
def test_a_bad_record_is_explained(tmp_path, text, words):
    with pytest.raises(BadInput, match=words):
        distribution(recorded(tmp_path, text))


def test_the_newest_wheel_of_the_target_or_of_all(tmp_path):
    wheels = {}
    for age, name in enumerate(["cc30/unproven", "demo", "cc30"]):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        wheels[name] = wheel(tmp_path / name, {})
        os.utime(wheels[name], (9 - age, 9 - age))
    assert distribution(None, dist=tmp_path).contents.path == wheels["demo"]
    assert distribution(None, "cc30", dist=tmp_path).contents.path == wheels["cc30"]


def tensorflow(folder, version, python, cuda, cudnn, *overrides):
    header = f'#define TF_CUDA_VERSION "{cuda}"\n#define TF_CUDNN_VERSION "{cudnn}"\n'
    naming = {"name": f"tensorflow_gpu-{version}", "tag": f"cp{python}-none-linux_x86_64"}
    return distribution(wheel(folder, {"x/cuda_config.h": header}, **naming), None, *overrides)


@pytest.mark.parametrize(
    ("facts", "tools", "pins"),
    [
        (("1.15.5", 37, "10.0", 7), ["3.7.12", "10.0.130", "7.6.5+cuda10.0"], 3),
        (("2.3.2", 38, "10.1", 7), ["3.8.20", "10.1.243", "7.6.5+cuda10.1"], 3),
        (("2.4.1", 36, "11.0", 8), ["3.6.15", "11.0.3", "8.0.5+cuda11.0"], 2),
        (("2.10.1", 38, "11.2", 8), ["3.8.20", "11.2.2", "8.1.0+cuda11"], 2),
    ],
)
def test_python_cuda_and_pins_come_from_the_wheel(tmp_path, facts, tools, pins):
    found = tensorflow(tmp_path, *facts)
    assert [tool.label for tool in (python_for(found), *libraries_for(found))] == tools
    assert len(requirements_for(found)) == pins
    assert "protobuf<3.21" in requirements_for(found)


def test_what_the_catalogue_lacks_says_what_to_pass(tmp_path):
    with pytest.raises(ReviveError, match=r"--set python=/path/to/python2\.7"):
        python_for(tensorflow(tmp_path, "1.8.0", 27, "9.0", 7))
    with pytest.raises(ReviveError, match="--set cuda=/path"):
        libraries_for(tensorflow(tmp_path, "1.8.0", 36, "9.0", 7))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").touch()
    with pytest.raises(ReviveError, match="--set cudnn=/path"):
        libraries_for(tensorflow(tmp_path, "1.8.0", 36, "9.0", 7, f"cuda={tmp_path}"))
