"""The module that a bridged TensorFlow runs first. Tiny libraries stand in for CUDA's."""

import shutil
import sys

import pytest

from tests.support.binaries import library
from tests.support.command import call
from tfrevive.plan.retarget_plan import BRIDGE_SOURCE

NAME = "libcudart.so.11.0"
START = """
import ctypes, os, runpy, sys
for file in sys.argv[1:]:
    ctypes.CDLL(file)
try:
    runpy.run_path("my tensorflow/python/platform/tf_revive_start.py")
    print(os.environ["XLA_FLAGS"])
except ImportError as error:
    print(error)
"""


@pytest.fixture
def start(tmp_path):
    (folder := tmp_path / "my tensorflow/python/platform").mkdir(parents=True)
    shutil.copy(BRIDGE_SOURCE / "tf_revive_start.py", folder)
    library(folder.parents[1] / NAME, f"-Wl,-soname,{NAME}", source="int tf_revive_bridge;")
    library(tmp_path / NAME, f"-Wl,-soname,{NAME}")
    return lambda *loaded, **more: call(sys.executable, "-c", START, *loaded, cwd=tmp_path, **more)


def test_cuda_11_itself_is_never_taken_for_the_bridge(start, tmp_path):
    assert start(tmp_path / NAME).stdout.startswith(f"CUDA 11's {NAME} is loaded already")
    assert start(tmp_path / "my tensorflow" / NAME).stdout.startswith("--xla")


@pytest.mark.parametrize(
    ("flags", "then"),
    [
        ("", "--xla_gpu_cuda_data_dir='{}'"),
        ("--xla_dump_to=a", "--xla_dump_to=a --xla_gpu_cuda_data_dir='{}'"),
        ("--xla_gpu_cuda_data_dir=mine", "--xla_gpu_cuda_data_dir=mine"),
        ("flags.txt", "flags.txt"),
    ],
)
def test_libdevice_is_offered_beside_the_users_own_flags(start, tmp_path, flags, then):
    assert start(env={"XLA_FLAGS": flags}).stdout.strip() == then.format(tmp_path / "my tensorflow")
