import re
import subprocess

import pytest

from tests.support.needs import program
from tfrevive.machine.march import CHOICES, CPUS, best_march, missing_flags, required_flags

CORE2 = "pni ssse3 cx16 lahf_lm"
NEHALEM = f"{CORE2} sse4_1 sse4_2 popcnt"
SANDY = f"{NEHALEM} aes pclmulqdq xsave xsaveopt avx"
HASWELL = f"{SANDY} f16c fsgsbase rdrand avx2 bmi1 bmi2 fma abm movbe"


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        pytest.param("", "x86-64", id="nothing known"),
        pytest.param("pni cx16 lahf_lm popcnt abm sse4a 3dnow", "x86-64", id="Phenom II"),
        pytest.param("pni cx16 hypervisor", "x86-64", id="kvm64"),
        pytest.param(f"{CORE2} movbe", "core2", id="Atom 330"),
        pytest.param(f"{CORE2} sse4_1", "core2", id="Penryn"),
        pytest.param(f"{NEHALEM} aes pclmulqdq movbe rdrand abm", "nehalem", id="Pentium G3258"),
        pytest.param(SANDY.replace("aes", ""), "nehalem", id="Core i3-2100, without AES"),
        pytest.param(f"{SANDY} f16c bmi1 abm movbe sse4a", "sandybridge", id="AMD Jaguar"),
        pytest.param(HASWELL.replace("fma", ""), "ivybridge", id="VirtualBox, without FMA"),
        pytest.param(f"{HASWELL} avx512f sha_ni sse4a", "haswell", id="Zen 4"),
    ],
)
def test_the_best_march_is_judged_by_flags(flags, expected):
    assert best_march(set(flags.split())) == expected


def test_older_spellings_and_unknown_names():
    assert missing_flags("corei7-avx", set(NEHALEM.split()) | {"aes", "pclmulqdq"}) == [
        "avx",
        "xsave",
        "xsaveopt",
    ]
    assert required_flags("znver9") is None


def test_every_choice_can_be_emulated_on_a_cpu_that_lacks_something_newer():
    for march in CHOICES:
        assert CPUS[march].lacks not in required_flags(march)


@pytest.mark.parametrize("march", CHOICES)
def test_gcc_enables_nothing_that_was_not_checked(march):
    def macros(name):
        command = [program("gcc"), f"-march={name}", "-dM", "-E", "-x", "c", "/dev/null"]
        text = subprocess.check_output(command, text=True)
        return set(re.findall(r"#define __([A-Z][A-Z0-9_]*[A-Z0-9])__ 1$", text, re.MULTILINE))

    spelling = {
        "SSE3": "pni",
        "LAHF_SAHF": "lahf_lm",
        "CRC32": "sse4_2",
        "PCLMUL": "pclmulqdq",
        "RDRND": "rdrand",
        "BMI": "bmi1",
        "LZCNT": "abm",
    }
    enabled = {spelling.get(name, name.lower()) for name in macros(march) - macros("x86-64")}
    # Only GCC 7 counts AES in.
    assert enabled - {"aes"} == required_flags(march) - {"aes", "cx16"}
