"""Asks NVIDIA's driver which cards it shows to this process, and prints the answer as JSON.

It is a process of its own, since the driver reads CUDA_VISIBLE_DEVICES only once. It runs in any
Python from 3.6 on, with nothing installed.
"""

import ctypes
import json
import os
from typing import Any, Dict

NO_DEVICE = 100
MAJOR, MINOR = 75, 76


def describe(driver: Any, number: int) -> Dict[str, Any]:
    card, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    name, identity = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    driver.cuDeviceGet(ctypes.byref(card), number)
    driver.cuDeviceGetName(name, len(name), card)
    driver.cuDeviceGetAttribute(ctypes.byref(major), MAJOR, card)
    driver.cuDeviceGetAttribute(ctypes.byref(minor), MINOR, card)
    # Drivers before CUDA 9.2 do not tell the UUID, which stays with a card in any slot.
    if not hasattr(driver, "cuDeviceGetUuid") or driver.cuDeviceGetUuid(identity, card):
        driver.cuDeviceGetPCIBusId(identity, len(identity), card)
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    return {
        "id": identity.raw.hex(),
        "name": name.value.decode(errors="replace"),
        "capability": f"{major.value}.{minor.value}",
        # The value of CUDA_VISIBLE_DEVICES that shows this card alone.
        "choice": chosen.split(",")[number] if chosen else str(number),
    }


def ask() -> Dict[str, Any]:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"problem": "NVIDIA's driver is not installed on this machine.", "is_missing": True}
    count = ctypes.c_int()
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status not in (0, NO_DEVICE):
        return {"problem": f"NVIDIA's driver does not start (CUDA error {status}). Try nvidia-smi."}
    if not count.value:
        return {"problem": "NVIDIA's driver reports no card."}
    return {
        "cards": [describe(driver, number) for number in range(count.value)],
        "is_virtual": hasattr(driver, "tf_revive_virtual_card"),
    }


if __name__ == "__main__":
    print(json.dumps(ask()))
