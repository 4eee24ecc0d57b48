"""A machine whose GPUs are virtual cards. To a program, it is a driver on LD_LIBRARY_PATH.

By hand: python -m tests.virtual_card.machine FOLDER CAPABILITY prints the variables to export.
"""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.integration.parts import ptx_compiler
from tests.virtual_card.building import driver_library

# The id of a real card of each capability, for the stand-in nvidia-smi.
PCI_IDS = {"3.0": "1180", "3.5": "1004", "3.7": "102D"}
CUDA_OF_DRIVER = {"418.226.00": 10010, "440.100": 10020, "470.256.02": 11040}
# No registry has driver 440. The compiler of an older one stands in, under 440's name.
COMPILER_OF_DRIVER = {"440.100": "418.226.00"}


@dataclass(frozen=True)
class Card:
    capability: str = "3.0"
    defect: str = "none"
    """One of those in machine.h."""
    free_mb: int = 960


class VirtualMachine:
    """Making another in the same folder changes that machine's cards or its driver."""

    def __init__(self, folder, *cards, driver="470.256.02"):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        for old in folder.iterdir():
            old.unlink()
        (folder / "libcuda.so.1").symlink_to(driver_library())
        # As with a real driver, the PTX compiler lies beside it.
        compiler = ptx_compiler(COMPILER_OF_DRIVER.get(driver, driver))
        shutil.copy(compiler, folder / f"libnvidia-ptxjitcompiler.so.{driver}")
        lines = [f"{it.capability.replace('.', '')} 1024 {it.free_mb} {it.defect}" for it in cards]
        (folder / "machine.txt").write_text("\n".join([str(CUDA_OF_DRIVER[driver]), *lines]))
        rows = (
            f"00000000:F{number}:00.0, 0x{PCI_IDS[it.capability]}10DE, {driver}, 1024, Virtual card"
            for number, it in enumerate(cards)
        )
        (folder / "nvidia-smi").write_text(f"#!/bin/sh\nprintf '%s\\n' {shlex.join(rows)}\n")
        (folder / "nvidia-smi").chmod(0o755)

    @property
    def variables(self):
        return {"LD_LIBRARY_PATH": str(self.folder), "PATH": f"{self.folder}:{os.environ['PATH']}"}

    def used(self):
        """The kernels and the stand-ins that have run since this was last asked."""
        (file := self.folder / "used.txt").touch()
        lines = set(file.read_text().splitlines())
        file.unlink()
        return lines


if __name__ == "__main__":
    machine = VirtualMachine(Path(sys.argv[1]).absolute(), *map(Card, sys.argv[2:]))
    print("export", shlex.join(map("=".join, machine.variables.items())))
