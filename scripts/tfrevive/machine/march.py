"""GCC's names for CPUs: which ones a CPU can run, and how qemu imitates each."""

import re
from collections.abc import Set
from typing import NamedTuple

BASELINE = "x86-64"

# Each CPU name, the name that it builds on, and the flags that it adds, as /proc/cpuinfo spells
# them. The sets are what `gcc -march=NAME -Q --help=target` enables in GCC 7.5 or 12, whichever is
# more: only the former counts AES as part of Westmere. HLE and PREFETCHW are left out, as CPUs
# that do not list them ignore them.
_STEPS = {
    "k8": (BASELINE, "3dnow 3dnowext"),
    "k8-sse3": ("k8", "pni"),
    "amdfam10": ("k8-sse3", "abm cx16 lahf_lm popcnt sse4a"),
    "nocona": (BASELINE, "pni cx16"),
    "core2": ("nocona", "ssse3 lahf_lm"),
    "bonnell": ("core2", "movbe"),
    "nehalem": ("core2", "sse4_1 sse4_2 popcnt"),
    "westmere": ("nehalem", "aes pclmulqdq"),
    "silvermont": ("westmere", "movbe rdrand"),
    "sandybridge": ("westmere", "avx xsave xsaveopt"),
    "ivybridge": ("sandybridge", "f16c fsgsbase rdrand"),
    "haswell": ("ivybridge", "avx2 bmi1 bmi2 fma abm movbe"),
    "broadwell": ("haswell", "adx rdseed"),
    "skylake": ("broadwell", "clflushopt xsavec"),
    "skylake-avx512": ("skylake", "avx512f avx512bw avx512cd avx512dq avx512vl"),
    "x86-64-v3": ("nehalem", "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"),
    "x86-64-v4": ("x86-64-v3", "avx512f avx512bw avx512cd avx512dq avx512vl"),
    "btver1": ("core2", "abm popcnt sse4a"),
    "btver2": ("sandybridge", "abm bmi1 f16c movbe sse4a"),
    "bdver1": ("westmere", "abm avx fma4 sse4a xop xsave"),
    "bdver2": ("bdver1", "bmi1 f16c fma tbm"),
    "bdver3": ("bdver2", "fsgsbase xsaveopt"),
    "bdver4": ("bdver3", "avx2 bmi2 movbe"),
    "znver1": ("skylake", "sha_ni sse4a"),
}
_ALIASES = {
    **dict.fromkeys(("opteron", "athlon64", "athlon-fx"), "k8"),
    **dict.fromkeys(("opteron-sse3", "athlon64-sse3"), "k8-sse3"),
    **dict.fromkeys(("corei7", "x86-64-v2"), "nehalem"),
    "barcelona": "amdfam10",
    "atom": "bonnell",
    "slm": "silvermont",
    "corei7-avx": "sandybridge",
    "core-avx-i": "ivybridge",
    "core-avx2": "haswell",
}
# The other names that GCC 12 takes.
_OTHER_NAMES = """
    cannonlake icelake-client rocketlake icelake-server cascadelake tigerlake cooperlake
    sapphirerapids alderlake goldmont goldmont-plus tremont knl knm eden-x2 nano nano-1000
    nano-2000 nano-3000 nano-x2 eden-x4 nano-x4 znver2 znver3 native
"""
# How compilers, data sheets and macOS spell the flags that /proc/cpuinfo spells otherwise.
_SPELLINGS = {
    "sse3": "pni",
    "lzcnt": "abm",
    "bmi": "bmi1",
    "pclmul": "pclmulqdq",
    "lahf": "lahf_lm",
    "sse41": "sse4_1",
    "sse42": "sse4_2",
    "avx1": "avx",
    "avx1_0": "avx",
}
_SERIES = ("pni", "ssse3", "sse4_1", "sse4_2", "avx", "avx2")
# Best first. A build runs some of what it compiles, so every later CPU of either maker must run
# these too. That rules out AMD's names (3DNow!, FMA4) and AVX-512.
CHOICES = ("haswell", "ivybridge", "sandybridge", "nehalem", "core2", BASELINE)


def required_flags(march: str) -> frozenset[str] | None:
    """What a CPU needs beyond plain x86-64, or None for a name that is not known here."""
    name = _ALIASES.get(march, march)
    if name != BASELINE and name not in _STEPS:
        return None
    flags: set[str] = set()
    while name != BASELINE:
        name, added = _STEPS[name]
        flags.update(added.split())
    return frozenset(flags)


def march_names() -> frozenset[str]:
    return frozenset([BASELINE, *_STEPS, *_ALIASES, *_OTHER_NAMES.split()])


def known_flags() -> frozenset[str]:
    return frozenset(flag for _, added in _STEPS.values() for flag in added.split())


def linux_flags(text: str) -> frozenset[str]:
    """The words of a list of flags, as /proc/cpuinfo spells them."""
    words = re.findall(r"\w+", text.lower().replace(".", "_"))
    return frozenset(_SPELLINGS.get(word, word) for word in words)


def missing_flags(march: str, cpu_flags: Set[str]) -> list[str]:
    return sorted((required_flags(march) or frozenset()) - cpu_flags)


def has_flag(flag: str, cpu_flags: Set[str]) -> bool:
    """A list that someone typed can leave out an early SSE that a later one implies."""
    return not cpu_flags.isdisjoint(_SERIES[_SERIES.index(flag) :] if flag in _SERIES else [flag])


def flag_name(flag: str) -> str:
    """As people know it."""
    return "SSE3" if flag == "pni" else flag.upper().replace("_", ".")


def best_march(cpu_flags: Set[str]) -> str:
    """Judged by flags alone: Celerons and virtual machines lack what their generation promises."""
    return next(march for march in CHOICES if not missing_flags(march, cpu_flags))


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
