import subprocess

import pytest

from tests.support.needs import program
from tfrevive.core.errors import BadInput
from tfrevive.machine.cpu_text import families, find_cpus, march_cpu, read_cpu
from tfrevive.machine.detect import this_machine
from tfrevive.machine.march import best_march, known_flags, required_flags
from tfrevive.machine.models import known_models

PENRYN = "fpu vme de pse tsc sse sse2 ht syscall nx lm pni ssse3 cx16 sse4_1 lahf_lm"
WITHOUT_AVX = {
    "x86-64": "AMD Phenom(tm) II X4 955 Processor; Athlon II X2 250; AMD Opteron Processor 6174;"
    " Six-Core AMD Opteron Processor 2435; AMD Athlon 64 X2 Dual Core Processor 4200+; Pentium D;"
    " AMD A8-3870 APU; QEMU Virtual CPU version 2.5+; Common KVM processor; Athlon X4 640",
    "core2": "Intel Core 2 Duo CPU E7500 @ 2.93GHz; core2quad q9550; Q6600; Xeon E5450; AMD E-450;"
    " Pentium Dual-Core CPU E5200; Pentium G6950; Intel Atom x5-Z8350 CPU @ 1.44GHz; Penryn",
    "nehalem": "Celeron N4505; J1900; Pentium Gold G5400; Pentium G4560; Celeron 2955U; i5 m480;"
    " Intel Core i7 CPU Q 720 @ 1.60GHz; i7-980X; Xeon 5675; Xeon E5520; Xeon CPU E7- 4870;"
    " Xeon W3550; first gen i5; Intel Core i7 9xx (Nehalem Class Core i7); x86-64-v2-AES",
}
WITH_AVX = {
    "nehalem": "i3-2100; i7-3930K; i3-4130; 4th gen i5; AMD FX-8350 Eight-Core Processor; fx6300;"
    " AMD A10-7850K; Athlon X4 860K; AMD Opteron 63xx; AMD E1-6010 APU",
    "sandybridge": "Intel Xeon CPU E5-2670 0 @ 2.60GHz; Xeon CPU E31230",
    "ivybridge": "i7 3770; i7-4930K; E5-2697v2",
    "haswell": "11th Gen Intel Core i5-1135G7 @ 2.40GHz; i7-10750H; i5-7Y54; Xeon E5-2680 v4;"
    " Xeon Gold 5118; Xeon W-2123; Celeron G6900; Pentium Gold G7400; Intel N100; Athlon 3000G;"
    " AMD Ryzen 9 5950X 16-Core Processor; EPYC 7B12; Intel Core Ultra 7 155H; znver3",
}


@pytest.mark.parametrize(("table", "avx"), [(WITHOUT_AVX, False), (WITH_AVX, True)])
def test_a_name_settles_avx_and_leaves_no_number_behind(table, avx):
    for march, names in table.items():
        for name in names.replace("(tm)", "").split("; "):
            cpu, rest = read_cpu(name)
            assert (cpu.settled, "avx" in cpu.flags) == (True, avx), name
            assert best_march(cpu.flags) == march, name
            assert not any(map(str.isdigit, rest)), name


@pytest.mark.parametrize(
    "text",
    [
        *("i5", "Core i7", "Pentium Gold", "Xeon", "Intel Xeon CPU @ 2.20GHz", "AMD A8", "Opteron"),
        *("Haswell Pentium", "no avx2", "i5, not sure about avx", "G3900 with AVX"),
        *("i7 2010", "i7 2600 MHz"),
        "model name\t: Unheard-of 9000",
    ],
)
def test_what_is_not_settled_is_taken_to_have_no_avx(text):
    cpu, _ = read_cpu(text)
    assert not cpu.settled
    assert "avx" not in cpu.flags


@pytest.mark.parametrize(
    "words",
    [
        *("no avx", "without AVX", "non-AVX", "noavx", "no_avx", "lacks AVX", "AVX-less"),
        *("doesn't support AVX or AVX2", "does not have avx", "AVX: no", "AVX is not supported"),
        *("no AVX2/AVX", "avx disabled", "neither AVX nor AVX2"),
    ],
)
def test_words_that_deny_avx_outrank_the_name(words):
    for text in (words, f"i7-4770, {words}"):
        cpu, _ = read_cpu(text)
        assert (cpu.settled, best_march(cpu.flags), "avx" in cpu.flags) == (True, "x86-64", False)


@pytest.mark.parametrize("text", ["i5 with AVX", "avx but no avx2", "sse4.2 avx2", "qemu64 +avx"])
def test_words_that_claim_avx_settle_a_vague_name(text):
    cpu, _ = read_cpu(text)
    assert cpu.settled
    assert "avx" in cpu.flags


def test_of_two_cpus_the_lesser_counts():
    assert read_cpu("i7-8700 or Phenom II")[0].name == "Phenom II"


@pytest.mark.parametrize(
    "text",
    [
        PENRYN,
        f"flags\t\t: {PENRYN}\nflags\t\t: {PENRYN}",
        f"cpu MHz\t: 1080.000\nmodel name\t: Intel Core i7-4770\nflags\t: {PENRYN}\nbugs\t: mds",
        f"Architecture: x86_64\nCPU op-mode(s): 32-bit, 64-bit\n  Model: 680\n  Flags: {PENRYN}",
        "  Flags:   " + PENRYN.replace("ssse3", "ss\n           se3") + "\nVirtualization: VT-x",
    ],
)
def test_pasted_flags_outrank_everything(text):
    cpu, rest = read_cpu(text)
    assert cpu.flags & known_flags() == {"pni", "ssse3", "cx16", "sse4_1", "lahf_lm"}
    assert (cpu.settled, cpu.family) == (True, None)
    assert not any(map(str.isdigit, rest))


def test_the_rest_of_a_models_line_is_not_left_for_a_card():
    assert read_cpu("Model name: Intel(R) Xeon(R) Processor @ 2.00GHz\nGTX 780")[1] == "GTX 780"


@pytest.mark.parametrize("command", [["lscpu"], ["head", "-n60", "/proc/cpuinfo"]])
def test_this_computers_own_output_is_read(command):
    text = subprocess.check_output([program(command[0]), *command[1:]], text=True, env={})
    cpu, rest = read_cpu(text)
    assert cpu.flags == this_machine().cpu_flags
    assert not any(map(str.isdigit, rest))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Apple M2", "ARM"),
        ("M1 Max MacBook", "ARM"),
        ("Architecture: aarch64\nModel name: Neoverse-N1", "ARM"),
        ("processor : 0\nFeatures : fp asimd evtstrm", "ARM"),
        ("ppc64le", "POWER"),
        ("Atom N270", "32-bit"),
        ("Intel Pentium M processor 1.73GHz", "32-bit"),
        (PENRYN.replace(" lm", "").replace(" sse4_1", ""), "32-bit or the line was cut"),
    ],
)
def test_other_architectures_are_refused(text, message):
    with pytest.raises(BadInput, match=message):
        read_cpu(text)


def test_gccs_names_mean_what_they_do_to_gcc_unless_people_use_them_loosely():
    for text in ("core2", "-march=core2", "march=CORE2"):
        assert march_cpu(text).flags == required_flags("core2") | {"sse2"}
    assert "avx" in march_cpu("corei7-avx").flags
    assert "3dnow" in march_cpu("-march=opteron").flags
    assert [march_cpu(text) for text in ("opteron", "corei7", "native")] == [None] * 3


def test_a_macs_flags_are_read_in_linuxs_spelling():
    cpu, _ = read_cpu("FPU VME DE SSE2 SSE3 SSSE3 CX16 SSE4.1 SSE4.2 POPCNT AVX1.0\nXD EM64T LAHF")
    assert ("avx" in cpu.flags, best_march(cpu.flags)) == (True, "nehalem")


def test_every_family_has_a_known_march():
    assert [row.family for row in families() if required_flags(row.march) is None] == []


def test_no_listed_card_is_taken_for_a_cpu():
    names = " | ".join(sorted({model.name for model in known_models().values()}))
    assert find_cpus(names)[0] == []
