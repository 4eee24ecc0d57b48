"""The files that a bridged wheel gains, and the changes to its Python code."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from tfrevive.plan.retarget_plan import BRIDGE_SOURCE
from tfrevive.retarget.ptx import cannot

_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
_START = "tf_revive_start"
_IMPORT = f"from tensorflow.python.platform import {_START}"
# By file: a text that it has once, and what takes its place.
_CHANGES = {
    # Every release calls this just before it loads its libraries.
    "python/platform/self_check.py": (
        "\ndef preload_check():",
        f"\n{_IMPORT}  # Added by tf-revive.\n\n\ndef preload_check():",
    ),
    # Without NCCL, MirroredStrategy adds its gradients up on one device.
    "python/distribute/cross_device_ops.py": (
        'if kernels.get_registered_kernels_for_op("NcclAllReduce"):',
        "if False:  # Changed by tf-revive.",
    ),
    # To the other strategies NCCL is only a hint, and their ring gives the same sums.
    "python/distribute/collective_util.py": (
        "    self.implementation = implementation\n",
        "    if implementation == CommunicationImplementation.NCCL:  # Added by tf-revive.\n"
        "      implementation = CommunicationImplementation.RING\n"
        "    self.implementation = implementation\n",
    ),
    # Every op of NCCL is made through this function.
    "python/ops/nccl_ops.py": (
        "\ndef _check_device(tensor, expected=None):\n",
        "\ndef _check_device(tensor, expected=None):\n"
        f"  {_IMPORT}  # Added by tf-revive.\n  {_START}.refuse_nccl()\n",
    ),
}


def new_files(wheel: zipfile.ZipFile, bridge: Mapping[str, Path], nvcc: Path) -> dict[str, bytes]:
    """By their names in the wheel. `nvcc` is NVIDIA's wheel, which has libdevice."""
    files = {name: file.read_bytes() for name, file in bridge.items()}
    files[f"python/platform/{_START}.py"] = (BRIDGE_SOURCE / f"{_START}.py").read_bytes()
    with zipfile.ZipFile(nvcc) as archive:
        files[_LIBDEVICE] = archive.read(f"nvidia/cuda_nvcc/{_LIBDEVICE}")
    for name, (old, new) in _CHANGES.items():
        text = wheel.read(f"tensorflow/{name}")
        if text.count(old.encode()) != 1:
            raise cannot(f"{name} does not have the one place that must be changed in it.")
        files[name] = text.replace(old.encode(), new.encode())
    return {f"tensorflow/{name}": data for name, data in files.items()}
