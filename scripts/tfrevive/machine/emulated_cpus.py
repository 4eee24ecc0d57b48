"""GCC's names for old CPUs, and how to imitate each."""

from typing import NamedTuple


class Cpu(NamedTuple):
    qemu_model: str
    lacks: str
    """The earliest instruction set that it does not have, as /proc/cpuinfo spells it."""

    @property
    def has_avx(self) -> bool:
        return self.lacks in ("avx2", "avx512f")


_NAMES = {
    # qemu's plainest model still has SSE3, which the very first x86-64 CPUs did not.
    Cpu("qemu64", "ssse3"): "x86-64 nocona k8 k8-sse3 opteron opteron-sse3 athlon64 athlon64-sse3",
    Cpu("Opteron_G3", "ssse3"): "amdfam10 barcelona",
    Cpu("core2duo", "sse4_1"): "core2 bonnell atom",
    Cpu("Nehalem", "avx"): "nehalem corei7 x86-64-v2",
    Cpu("Westmere", "avx"): "westmere",
    Cpu("Denverton", "avx"): "silvermont slm goldmont",
    Cpu("SandyBridge", "avx2"): "sandybridge corei7-avx",
    Cpu("IvyBridge", "avx2"): "ivybridge core-avx-i",
    Cpu("Haswell", "avx512f"): "haswell core-avx2 x86-64-v3",
}
CPUS = {name: cpu for cpu, names in _NAMES.items() for name in names.split()}
