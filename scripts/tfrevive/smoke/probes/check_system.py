"""Asks NVIDIA's own libraries, with no wheel involved."""

import ctypes
import glob
import json
import os

from harness import Wrong, main

NO_DEVICE = 100
MAJOR, MINOR = 75, 76
LIBRARIES = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "cudnn")


def cards() -> str:
    """A JSON list of each card's name and capability."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise Wrong("NVIDIA's driver is not installed on this machine.") from None
    count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status not in (0, NO_DEVICE):
        raise Wrong(f"NVIDIA's driver does not start (CUDA error {status}). Try nvidia-smi.")
    if not count.value:
        raise Wrong("NVIDIA's driver reports no card.")
    found = []
    for index in range(count.value):
        card, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(card), index)
        driver.cuDeviceGetName(name, len(name), card)
        driver.cuDeviceGetAttribute(ctypes.byref(major), MAJOR, card)
        driver.cuDeviceGetAttribute(ctypes.byref(minor), MINOR, card)
        found.append([name.value.decode(errors="replace"), f"{major.value}.{minor.value}"])
    return json.dumps(found)


def libraries() -> str:
    """Load each library on LD_LIBRARY_PATH that TensorFlow insists on."""
    folders = os.environ["LD_LIBRARY_PATH"].split(":")
    loaded = []
    for name in LIBRARIES:
        files = [f for d in folders for f in glob.glob(f"{glob.escape(d)}/lib{name}.so.*")]
        if not files:
            raise Wrong(f"There is no lib{name} in {' or '.join(folders)}")
        ctypes.CDLL(files[0])
        loaded.append(os.path.basename(os.path.realpath(files[0])))
    return f"Loaded {', '.join(loaded)}."


if __name__ == "__main__":
    main({"cards": cards, "libraries": libraries})
