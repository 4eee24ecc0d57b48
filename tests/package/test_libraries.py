"""The audit of the libraries that a wheel runs with. Their GPU code is a stand-in."""

from dataclasses import replace

import pytest

from tests.support.binaries import CUBIN, PTX, container, gpu_wheel, library
from tfrevive.catalog.load import load_catalog
from tfrevive.package.audit import audit
from tfrevive.package.distribution import find_distribution

CATALOG = load_catalog()


@pytest.mark.parametrize(
    ("cudnn", "cublas", "lacking"),
    [
        ((CUBIN, 35), (PTX, 35), []),
        ((CUBIN, 50), (CUBIN, 35), ["cuDNN"]),
        ((CUBIN, 35), (PTX, 50), ["cuBLAS"]),
    ],
)
def test_each_library_needs_code_for_the_card(tmp_path, cudnn, cublas, lacking):
    for name, entry in (("libcudnn_cnn_infer.so.8", cudnn), ("libcublas.so.11", cublas)):
        library(tmp_path / name, sections={".nv_fatbin": container(entry)})
    file = gpu_wheel(tmp_path, container((CUBIN, 35)))
    distribution = find_distribution(CATALOG, file, None, ["capabilities=3.7"], tmp_path)
    result = audit(replace(distribution, library_folders=(tmp_path,)))
    errors = [finding for finding in result.findings if finding.severity == "error"]
    assert [finding.cause.split()[1] for finding in errors] == lacking
    assert result.ok == (not lacking)
