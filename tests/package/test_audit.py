import pytest

from tests.support.binaries import CUBIN, PTX, container, gpu_wheel, library, wheel
from tfrevive.catalog.load import load_catalog
from tfrevive.package.audit import audit
from tfrevive.package.distribution import find_distribution


def findings(file, *overrides):
    result = audit(find_distribution(load_catalog(), file, "cc30", overrides, file.parent))
    assert result.ok == all(finding.severity != "error" for finding in result.findings)
    return {finding.id: finding.severity for finding in result.findings}


NO_CODE = {"no-code-for-card": "error"}


@pytest.mark.parametrize(
    ("entry", "card", "wanted"),
    [
        ((CUBIN, 30), "3.0", {}),
        ((CUBIN, 30), "3.7", {}),
        ((CUBIN, 35), "3.0", NO_CODE),
        ((CUBIN, 37), "5.0", NO_CODE),
        ((PTX, 30), "3.0", {"ptx-only": "warning"}),
        ((PTX, 30), "12.0", {"ptx-only": "warning"}),
        ((PTX, 35), "3.0", NO_CODE),
        ((CUBIN, 30), "3.0,5.0", NO_CODE),
    ],
)
def test_cubins_stay_within_a_generation_and_ptx_goes_forward(tmp_path, entry, card, wanted):
    assert findings(gpu_wheel(tmp_path, container(entry)), f"capabilities={card}") == wanted


def test_a_few_suitable_kernels_pass_a_library_but_not_a_wheel(tmp_path):
    file = gpu_wheel(tmp_path, container((CUBIN, 30)), *[container((CUBIN, 35))] * 3)
    assert findings(file) == NO_CODE
    assert findings(tmp_path / "kernels.so") == {"partial-code": "warning"}


def test_a_wheel_without_its_gpu_back_end_is_named(tmp_path):
    file = wheel(tmp_path, {"a.so": library(tmp_path / "a.so").read_bytes()})
    assert findings(file) == {"no-gpu-backend": "error"}


def test_heuristics_warn_and_never_fail(tmp_path):
    strings = ["XlaGpuDeviceFactory", "3.5", "5.2", "The minimum required Cuda capability is"]
    source = "".join(f'const char* s{n} = "{text}";' for n, text in enumerate(strings))
    source += "".join(f"double f{n}(double* p) {{ return p[{n}]; }}" for n in range(80))
    host = library(tmp_path / "host.so", "-mavx", "-Wl,-rpath,/home/builder/lib", source=source)
    members = {"host.so": host.read_bytes()}
    file = gpu_wheel(
        tmp_path, container((CUBIN, 30)), members=members, tag="cp37-cp37m-linux_x86_64"
    )
    always = {"stray-rpath": "warning", "python-tag": "info"}
    assert findings(file) == {**dict.fromkeys(["gate", "xla", "avx"], "warning"), **always}
    assert findings(file, "capabilities=3.5", "march=sandybridge") == always
