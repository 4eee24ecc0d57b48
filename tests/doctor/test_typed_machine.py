import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.plans import ranking
from tfrevive.catalog.load import load_catalog
from tfrevive.core.errors import BadInput
from tfrevive.doctor.advice import advise
from tfrevive.doctor.obstacles import obstacles
from tfrevive.doctor.report import report_json
from tfrevive.machine.cards import capability_of
from tfrevive.machine.described import named_machine
from tfrevive.machine.typed_machine import LONGEST_TEXT

CATALOG = load_catalog()
RULE = "+" + "-" * 77 + "+"


@pytest.fixture
def ask():
    return lambda gpu, cpu=None: advise(ranking(named_machine(gpu, cpu)))


def by_id(findings):
    return {finding.id: finding for finding in findings}


def capabilities(patient):
    return [capability_of(card) for card in patient.profile.cards]


def table(*names, mode="Off", heading="Persistence-M"):
    lines = [
        "student@macbook:~/i7-920$ nvidia-smi",
        "Tue Mar  9 10:15:00 2021",
        RULE,
        "| NVIDIA-SMI 460.32.03    Driver Version: 460.32.03    CUDA Version: 11.2     |",
        f"| GPU  Name        {heading}| Bus-Id        Disp.A | Volatile Uncorr. ECC |",
        "|===============================+======================+======================|",
    ]
    for number, name in enumerate(names):
        lines += [
            f"|   {number}  {name:<19} {mode:<4} | 00000000:0{number}:00.0 Off |       N/A |",
            "| 30%   35C    P8    17W / 170W |    680MiB /  1996MiB |      0%      Default |",
            RULE,
        ]
    lines += [
        "|    0   N/A  N/A      1080      G   /usr/lib/xorg/Xorg                 750MiB |",
        RULE,
    ]
    return "\n".join(lines)


@pytest.mark.parametrize("text", ["Intel(R) Celeron(R) N4505 @ 2.00GHz", "AMD Phenom II x6 1090t"])
def test_a_cpu_given_as_a_card_is_a_machine_without_one(ask, text):
    advice = ask(text)
    assert report_json(advice)["recommended"] == "cpu-noavx"
    assert "no card" in by_id(advice.findings)["cpu-not-card"].cause


@pytest.mark.parametrize(
    "text",
    [
        *("i5 750", "Core i7 970", "Xeon 5150", "AMD FX-4100", "AMD A10-5800K", "Celeron 1080"),
        *("Core 2 Duo E8400, Dell OptiPlex 780", "Pentium G620, no GPU", "model name : Odd 680"),
    ],
)
def test_a_cpus_number_is_not_a_cards(text):
    patient = named_machine(text)
    assert (patient.profile.cards, patient.knows_cpu) == ((), True)


@pytest.mark.parametrize(
    ("text", "vendor"),
    [
        *(("Quadro FX 4800", "nvidia"), ("FX 5800", "nvidia"), ("NVIDIA A10", "nvidia")),
        *(("Radeon R7", "amd"), ("R5 230", "amd"), ("Intel HD Graphics", "intel")),
        ("Intel HD Graphics 520 (Skylake)", "intel"),
        (
            "00:02.0 VGA compatible controller: Intel Corporation Xeon E3-1200 v3/4th Gen Core"
            " Processor Integrated Graphics Controller (rev 06)",
            "intel",
        ),
    ],
)
def test_a_card_that_sounds_like_a_cpu_is_a_card(text, vendor):
    patient = named_machine(text)
    assert ([card.vendor for card in patient.profile.cards], patient.knows_cpu) == ([vendor], False)


@pytest.mark.parametrize(
    "text", ["Intel(R) Celeron(R) CPU G3900 @ 2.80GHz, gtx 1070ti", "old i5 without avx, p106-100"]
)
def test_a_cpu_without_avx_beside_a_pascal_card_needs_a_gpu_build(ask, text):
    advice = ask(text)
    assert report_json(advice)["recommended"] == "cc35"
    assert "capabilities=6.1" in report_json(advice)["commands"][-1]
    assert "no-avx" in by_id(advice.findings)


@pytest.mark.parametrize(("cpu", "card"), [("Core i7", "GTX 770"), ("Xeon", "K80"), ("i7", "1080")])
def test_a_vague_cpu_beside_a_card_leaves_the_cards_answer(ask, cpu, card):
    both, alone = ask(f"{cpu} + {card}"), ask(card)
    assert (both.summary, report_json(both)["commands"]) == (
        alone.summary,
        report_json(alone)["commands"],
    )
    assert by_id(both.findings)["cpu-unsettled"].severity == "info"


def test_a_vague_cpu_by_itself_gets_the_safe_build_and_the_command_that_settles_it(ask):
    advice = ask(None, "Pentium Gold")
    assert shlex.join(report_json(advice)["commands"][-1]) == "invoke build --target cpu-noavx"
    assert "grep -m1 flags /proc/cpuinfo" in by_id(advice.findings)["cpu-unsettled"].cure
    assert "no-avx" not in by_id(advice.findings)


@pytest.mark.parametrize(
    ("text", "card"),
    [
        ("model name : AMD Phenom II X4 965\ncpu MHz : 680\nVGA: Radeon R9 290", "290"),
        ("fpu vme de pse tsc lm pni ssse3\nk80", "Tesla K80"),
        ("fpu vme de pse tsc lm pni ssse3 GTX 680", "GTX 680"),
        ("Core 2 Quad 9800 GT", "9800 GT"),
    ],
)
def test_a_card_is_not_lost_in_what_describes_the_cpu(text, card):
    patient = named_machine(text)
    assert card in patient.profile.cards[0].name
    assert patient.lacks_avx


def test_a_described_cpu_decides_the_march_and_the_wheel(ask):
    assert "march=nehalem" in report_json(ask("GTX 680", "Xeon X5650"))["commands"][-1]
    for gpu, cpu in ((None, "AMD Ryzen 5 2400G with Radeon Vega Graphics"), ("none", "i5-2500")):
        assert ask(gpu, cpu).verdict == "official"


def test_a_described_cpu_rules_out_what_it_cannot_run():
    def errors(cpu, name):
        routes = ranking(named_machine("GTX 680", cpu))
        (route,) = (one for one in (*routes.fitting, *routes.refused) if one.name == name)
        return [finding.id for finding in route.findings if finding.severity == "error"]

    assert errors("no avx", "cc30-retarget") == ["needs-avx"]
    assert errors("-march=k8", "cc30") == ["cpu-floor"]
    assert errors("i5-3570", "cc30-retarget") == errors("no avx", "cc30") == []


@pytest.mark.parametrize(
    ("gpu", "cpu", "message"),
    [
        (None, "GTX 680", "graphics card"),
        (None, "K80", "graphics card"),
        (None, "i5-2500, Radeon HD 7970", "graphics card"),
        (None, "Intel HD Graphics 520", "graphics card"),
        pytest.param(None, table("Tesla K80"), "graphics card", id="a table as a CPU"),
        (None, "banana", "No CPU is known"),
        (None, "", "No CPU is known"),
        (None, "Pentium 4, 32-bit", "32-bit"),
        (None, None, "--gpu NAME"),
        ("MacBook", None, "names no card"),
        ("i5-2500 + GTX 785", None, "Did you mean"),
        ("Celeron G3900 + GTX 680", "i7-4770", "once"),
        ("NVIDIA-SMI has failed because it couldn't communicate", None, "without a driver"),
        pytest.param(table(), None, "names no card", id="a table without rows"),
        pytest.param("x" * (LONGEST_TEXT + 1), None, "limit", id="too long"),
    ],
)
def test_bad_input_comes_with_a_cure(gpu, cpu, message):
    with pytest.raises(BadInput, match=message):
        named_machine(gpu, cpu)


def test_a_pasted_table_is_read_by_its_row_and_not_by_its_heading(ask):
    patient = named_machine(table("Tesla K80"))
    assert (capabilities(patient), patient.profile.driver) == (["3.7"], "460.32.03")
    assert (patient.profile.system, patient.knows_cpu) == ("Linux", False)
    assert ask(table("Tesla K80")).verdict == "official"


@pytest.mark.parametrize(
    "pasted",
    [
        str,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\u00a0"),
        lambda text: text.replace("\n", "\n> "),
        lambda text: " ".join(text.partition("2021")[2].split()),
        lambda text: text.replace("00000000:", "0000:"),
        lambda text: text.replace(" Off  |", " " * 20 + "On |").replace("|\n| 30", "|\n|  N/A 30"),
    ],
)
def test_a_table_of_several_cards_however_it_was_pasted(pasted):
    names = ("GeForce GTX 770", "GeForce GTX 108...", "NVIDIA A100-SXM...", "Tesla V100-SXM2...")
    patient = named_machine(pasted(table(*names)))
    assert capabilities(patient) == ["3.0", "6.1", "8.0", "7.0"]
    assert {card.memory_mb for card in patient.profile.cards} == {1996}
    assert (patient.main_card.name, patient.profile.driver) == ("GeForce GTX 770", "460.32.03")


@pytest.mark.parametrize("name", ["NVIDIA GeForce ...", "GeForce GTX TIT..."])
def test_a_name_cut_too_short_asks_for_the_whole_one(ask, name):
    advice = ask(table(name))
    assert advice.verdict == "unclear"
    assert "nvidia-smi -L" in by_id(advice.findings)["cut-name"].cure


def test_the_list_of_whole_names_gives_each_card():
    listing = "GPU 0: Tesla K40c (UUID: GPU-1)\nGPU 1: NVIDIA GeForce RTX 3060 (UUID: GPU-2)\n"
    assert capabilities(named_machine(listing)) == ["3.5", "8.6"]


def test_a_table_tells_of_windows_and_can_have_a_cpu_beside_it():
    patient = named_machine(table("GeForce GTX 760", mode="WDDM", heading="TCC/WDDM") + "\nQ6600")
    assert (patient.profile.system, patient.lacks_avx) == ("Windows", True)
    assert capabilities(patient) == ["3.0"]


@pytest.mark.parametrize("text", ["GT750 mac", "Nividia GT750M on Mac OS High Sierra"])
def test_the_kepler_in_a_macbook_gets_the_macs_target(ask, text):
    assert named_machine(text).main_card.name == "GeForce GT 750M"
    assert report_json(ask(text))["recommended"] == "macos-cc30"


@pytest.mark.parametrize(
    ("text", "system", "macos", "card"),
    [
        ("MacBook Pro (Mid 2012) GT 650M, macOS 10.12.6", "Darwin", "10.12.6", "GT 650M"),
        ("OS X El Capitan, iMac GTX 780", "Darwin", "10.11", "GTX 780M"),
        ("Mac Pro GTX 780 Mojave", "Darwin", "10.14", "GTX 780"),
        ("GTX 680 osx 10.13.6", "Darwin", "10.13.6", "GTX 680"),
        ("MacBookPro11,3 750M running Ubuntu 18.04", "Linux", None, "GT 750M"),
        ("GK107M [GeForce GT 750M Mac Edition]", "Linux", None, "GT 750M Mac Edition"),
        ("MacBook GT 650M, Boot Camp", "Windows", None, "GT 650M"),
        ("GTX 680 on win10", "Windows", None, "GTX 680"),
        ("GTX 680, dual boot Windows 7 and Debian", "Linux", None, "GTX 680"),
        ("Gigabyte Windforce GTX 680, not Windows", "Linux", None, "GTX 680"),
    ],
)
def test_the_system_is_read_from_the_text(text, system, macos, card):
    patient = named_machine(text)
    assert (patient.profile.system, patient.profile.macos) == (system, macos)
    assert patient.main_card.name == f"GeForce {card}"


@pytest.mark.parametrize(
    ("text", "command"),
    [
        ("GT 730", "`lspci -nn -d 10de:`"),
        ("GT 730 hackintosh", "`system_profiler SPDisplaysDataType`"),
        ("GTX 860M wsl", "`nvidia-smi --query-gpu=pci.device_id --format=csv,noheader`"),
    ],
)
def test_an_ambiguous_card_is_told_apart_by_its_systems_own_command(text, command):
    assert command in by_id(obstacles(named_machine(text)))["ambiguous-card"].cure


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.sampled_from([("Celeron G1840", False), ("AMD FX-8350", True), ("Core i7 CPU 920", False)]),
    st.sampled_from([("GTX 780", "3.5"), ("Quadro K600", "3.0"), ("1070 ti", "6.1")]),
    st.sampled_from([" ", ", ", " + ", " / ", "\n", " with ", " and a ", "; "]),
    st.sampled_from([str, str.lower, str.upper]),
    st.booleans(),
)
def test_a_cpu_and_a_card_in_any_order_keep_their_meanings(cpu, card, joint, case, swap):
    patient = named_machine(case(joint.join([card[0], cpu[0]] if swap else [cpu[0], card[0]])))
    assert (capabilities(patient), patient.lacks_avx) == ([card[1]], not cpu[1])


WORDS = [
    *("i5", "xeon", "680", "gtx", "no", "avx", "mac", "wsl", "|", "...", "10.13", "3.0", "(", ")"),
    *("flags :", "model name :", "fpu", "driver", "\n", "\0", "\u0130", "\u0663", "-", "-march="),
]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS)).map(" ".join), st.booleans())
def test_any_text_is_a_machine_or_bad_input(text, as_cpu):
    try:
        patient = named_machine(None, text) if as_cpu else named_machine(text)
    except BadInput as error:
        described = error.cure
    else:
        described = patient.profile.cards or patient.knows_cpu
    assert described
