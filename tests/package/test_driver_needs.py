import pytest

from tests.support.binaries import wheel
from tfrevive.catalog.load import load_catalog
from tfrevive.package.audit import driver_findings
from tfrevive.package.distribution import find_distribution

CATALOG = load_catalog()


@pytest.mark.parametrize(
    ("cuda", "compiler", "too_old", "enough"),
    [
        ("10.0", None, "396.54", "410.48"),
        ("10.1", None, "410.104", "418.39"),
        ("11.2", None, "440.118", "450.80.02"),
        ("12.5.1", None, "470.256.02", "525.60.13"),
        ("10.1", "470.256.02", "450.51.06", "450.80.02"),
        ("10.0", "418.226.00", "410.104", "418.39"),
    ],
)
def test_the_driver_must_support_the_cuda_and_the_cubins(tmp_path, cuda, compiler, too_old, enough):
    members = {"tensorflow/include/cuda_config.h": f'#define TF_CUDA_VERSION "{cuda}"'}
    if compiler:
        notice = f"with NVIDIA's\nlibnvidia-ptxjitcompiler.so.{compiler} (sha256"
        members["tensorflow-2.3.2.dist-info/RETARGETED.txt"] = notice
    distribution = find_distribution(CATALOG, wheel(tmp_path, members), None, (), tmp_path)
    (finding,) = driver_findings(distribution, too_old)
    assert (finding.severity, too_old in finding.cause) == ("error", True)
    assert not [*driver_findings(distribution, enough), *driver_findings(distribution, None)]
