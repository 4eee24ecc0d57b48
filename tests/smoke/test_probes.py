import ast
import importlib
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest

from tests.support.binaries import wheel
from tests.support.plans import MACHINE
from tfrevive.catalog.load import load_catalog
from tfrevive.core.folders import PACKAGE
from tfrevive.package.distribution import find_distribution
from tfrevive.runtime.driver import SCRIPTS
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.probing import PROBES, check_old_cpu, probe


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(PROBES)
    return importlib.import_module


@pytest.fixture
def environment(tmp_path):
    (tmp_path / "venv/bin").mkdir(parents=True)
    (tmp_path / "venv/bin/python").symlink_to(sys.executable)
    file = wheel(tmp_path, {}, name="tfrevive_demo-1.0", tag="py3-none-any")
    distribution = find_distribution(load_catalog(), file, "demo", (), tmp_path)
    return Environment(distribution, tmp_path, tmp_path, tmp_path / "log")


def test_scripts_for_a_targets_environment_are_python_3_6():
    files = [*PROBES.glob("*.py"), *SCRIPTS.glob("*.py"), *(PACKAGE / "demo").rglob("*.py")]
    assert len(files) >= 7
    for file in files:
        tree = ast.parse(file.read_text(), feature_version=(3, 6))
        for node in ast.walk(tree):
            if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
                assert node.value.id not in ("list", "dict", "tuple", "set"), file


@pytest.mark.parametrize("got", [[0, 0], [1, float("nan")], [1], [1, 2.01], [[1, 2], [3]]])
def test_wrong_numbers_fail(script, got):
    harness = script("harness")
    assert harness.expect([[1], [2.0001]], [1, 2])
    with pytest.raises(harness.Wrong):
        harness.expect(got, [1, 2])


def test_only_a_sycl_device_of_type_gpu_counts(script):
    """Stand-in descriptions: no SYCL build of TensorFlow can be had."""
    kinds = [
        ("CPU", ""),
        ("XLA_GPU", ""),
        ("SYCL", "id: 0, type: CPU"),
        ("SYCL", "id: 1, type: GPU"),
    ]
    devices = [
        SimpleNamespace(name=index, device_type=kind, physical_device_desc=text)
        for index, (kind, text) in enumerate(kinds)
    ]
    assert script("check_tensorflow").graphics_devices(devices) == [3]


WORKING = "def build_info(): return {'host_gcc': 1, 'nvcc_gcc': 1}\nimport os\n"


@pytest.mark.parametrize(
    ("package", "statuses", "words"),
    [
        ("import absent", ["failed", "not run", "not run"], "No module named 'absent'"),
        ("import os; os.kill(os.getpid(), 4)", ["failed", "not run", "not run"], "this CPU lacks"),
        ("import os; os._exit(0)", ["failed", "not run", "not run"], "status 0"),
        (WORKING + "def matmul(*_): os.abort()", ["passed", "failed", "not run"], "signal 6"),
        (
            WORKING + "matmul = convolve = lambda *_: [37, 47, 67, 77]",
            ["passed", "failed", "passed"],
            "Value 0 is 37 instead of 19",
        ),
    ],
)
def test_each_way_of_failing_is_laid_at_the_right_check(environment, package, statuses, words):
    """A broken stand-in for the wheel's package."""
    (environment.folder / "tfrevive_demo.py").write_text(package)
    variables = {"PYTHONPATH": str(environment.folder)}
    checks = probe(environment, ["import", "matmul", "convolution"], variables).checks
    assert [check.status for check in checks] == statuses
    assert words in checks[statuses.index("failed")].reason


def test_the_old_cpu_check_says_why_it_did_not_run(environment, monkeypatch):
    check = check_old_cpu(environment, replace(MACHINE, cpu_flags=frozenset()), {})
    assert (check.status, check.reason) == ("not run", "This CPU is no newer than march=x86-64.")
    monkeypatch.setenv("PATH", "/nowhere")
    check = check_old_cpu(environment, MACHINE, {})
    assert (check.status, check.reason) == ("not run", "qemu-x86_64 is not installed.")
