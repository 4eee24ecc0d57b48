"""The check that opens CUDA's libraries. They are stand-ins; test_routes.py has the real ones."""

import sys
from dataclasses import replace

import pytest

from tests.support.binaries import library, wheel
from tfrevive.catalog.load import load_catalog
from tfrevive.core.elf import tiny_library
from tfrevive.package.distribution import find_distribution
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.libraries import check_libraries, library_names

CATALOG = load_catalog()
CUDA_11 = {"CUDA": "11.2", "CUDART": "11.0", "CUBLAS": "11", "CUSOLVER": "11", "CURAND": "10"}
CUDA_11 |= {"CUFFT": "10", "CUSPARSE": "11", "CUDNN": "8"}
# It behaves as cuDNN 8.4 does.
CUDNN = r"""
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
int cudnnCnnInferVersionCheck(void) {
  void *driver = dlopen("libcuda.so", RTLD_NOW);
  int (*function)(void) = driver ? dlsym(driver, "cuModuleLoadData") : 0;
  if (function && function() == 100 && dlopen("libnvrtc.so", RTLD_NOW)) return 0;
  fputs(dlerror(), stderr);
  abort();
}
""" + "".join(
    f"int cudnn{part}VersionCheck(void) {{ return 0; }}\n"
    for part in ("OpsInfer", "OpsTrain", "CnnTrain", "AdvInfer", "AdvTrain")
)


def subject_with(folder, versions):
    config = "".join(f'#define TF_{name}_VERSION "{it}"\n' for name, it in versions.items())
    file = wheel(folder, {"tensorflow/include/cuda_config.h": config})
    return replace(find_distribution(CATALOG, file, None, (), folder), library_folders=(folder,))


@pytest.mark.parametrize(
    ("versions", "endings"),
    [
        ({"CUDA": "10.0", "CUDNN": "7"}, "10.0 10.0 10.0 10.0 10.0 10.0 7"),
        ({"CUDA": "10.1", "CUDA_LIB": "10", "CUDNN": "7"}, "10.1 10 10 10 10 10 7"),
        (CUDA_11, "11.0 11 11 10 10 11 11 8"),
    ],
)
def test_each_library_is_asked_for_by_the_wheels_own_number(tmp_path, versions, endings):
    names = library_names(subject_with(tmp_path, versions))
    assert [name.partition(".so.")[2] for name in names] == endings.split()


@pytest.mark.parametrize("missing", [None, "libcusolver.so.11", "libnvrtc.so"])
def test_a_library_that_does_not_load_is_named(tmp_path, missing):
    environment = Environment(subject_with(tmp_path, CUDA_11), tmp_path, tmp_path, tmp_path / "log")
    environment.python.parent.mkdir(parents=True)
    environment.python.symlink_to(sys.executable)
    environment.driver_link.mkdir(parents=True)
    (environment.driver_link / "libcuda.so").write_bytes(tiny_library(needs=["libcuda.so.1"]))
    for name in {*library_names(environment.distribution), "libnvrtc.so"} - {missing}:
        (tmp_path / name).write_bytes(tiny_library())
    for name in ("libcudnn.so.8", "libcudnn_cnn_infer.so.8"):
        library(tmp_path / name, "-ldl", source=CUDNN)
    # This machine may have such a library of its own.
    if missing:
        (tmp_path / missing).write_text("")
    check = check_libraries(environment)
    assert check.status == ("failed" if missing else "passed")
    assert (missing or "libcudnn_cnn_infer.so.8") in check.reason
