from dataclasses import replace

import pytest

from tests.support.command import ROOT
from tfrevive.catalog.load import load_catalog
from tfrevive.machine.profile import Card, OpenClDevice
from tfrevive.machine.profile_file import read_profile
from tfrevive.plan.profile_rules import check_needs, check_run_profile, profile_settings
from tfrevive.plan.resolve import resolve_target

K600 = read_profile(ROOT / "tests/formats/profile-1.toml")
MAC = read_profile(ROOT / "tests/doctor/profiles/gt-650m-mac.toml")


@pytest.fixture(scope="module")
def check():
    catalog = load_catalog()

    def findings(name, *overrides, profile=K600, **changes):
        target = resolve_target(catalog, name, overrides)
        return {f.id: f.severity for f in check_run_profile(target, replace(profile, **changes))}

    return findings


def nvidia(*names):
    return tuple(Card(vendor="nvidia", name=name) for name in names)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Quadro K600"], "3.0"),
        (["Tesla K80", "Tesla K80"], "3.7"),
        (["GTX 1080", "Quadro K600"], "3.0,6.1"),
        (["RTX 3080", "Quadro K600"], "3.0"),
        (["RTX 3080", "Tesla K80", "RTX 4090"], "3.7,8.6"),
        (["RTX 5090", "GTX 970"], "5.2,12.0"),
        (["GTX 580", "GTX 680"], "3.0"),
        (["GTX 580"], "2.0"),
        (["GT 730"], None),
        ([], None),
    ],
)
def test_the_oldest_usable_card_decides_which_others_can_come_along(names, expected):
    settings = profile_settings(replace(K600, cards=nvidia(*names)))
    assert (settings.get("capabilities"), settings["march"]) == (expected, "nehalem")


def test_a_target_that_suits_has_no_findings(check):
    assert check("cc30", "march=nehalem") == {}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"driver": "418.39"}, {}),
        ({"driver": "410.104"}, {"runner-driver": "warning"}),
        ({"driver": None}, {"runner-no-driver": "warning"}),
        ({"driver": "535.183.01"}, {"runner-driver-too-new": "warning"}),
        ({"glibc": "2.17"}, {}),
        ({"glibc": "2.12"}, {"runner-glibc": "error"}),
        ({"glibc": None}, {"runner-glibc": "error"}),
        ({"glibcxx": "3.4.9"}, {"runner-libstdcxx": "warning"}),
        ({"cards": (replace(K600.cards[0], name="GTX 1080"),)}, {"runner-card-name": "warning"}),
        ({"system": "Darwin"}, {"runner-platform": "error"}),
        ({"architecture": "aarch64"}, {"runner-platform": "error"}),
        ({"cards": ()}, {"runner-no-card": "warning"}),
        ({"cards": nvidia("GT 730")}, {"runner-card-unknown": "warning"}),
        ({"cards": nvidia("GTX 580")}, {"runner-capability": "error"}),
        ({"cards": nvidia("GTX 970")}, {"runner-capability": "error"}),
        ({"cards": nvidia("GTX 970", "GTX 680")}, {"runner-capability": "warning"}),
        ({"cards": nvidia("GTX 780")}, {}),
    ],
)
def test_each_way_in_which_a_machine_can_miss(check, changes, expected):
    assert check("cc30", **changes) == expected


@pytest.mark.parametrize(
    ("march", "severity"), [("sandybridge", "error"), ("native", "error"), ("znver9", "warning")]
)
def test_a_march_that_the_cpu_may_lack(check, march, severity):
    assert check("cc30", f"march={march}") == {"runner-march": severity}


def test_code_for_a_later_minor_version_misses_the_card(check):
    assert check("cc30", "capabilities=3.5") == {"runner-capability": "error"}


def test_cuda_11_runs_on_keplers_last_driver_and_cuda_12_does_not(check):
    k80 = {"cards": nvidia("Tesla K80"), "driver": "470.256.02", "glibcxx": "3.4.30"}
    assert check("cc35", **k80) == {}
    assert check("cc35", "cuda=12.4", **k80) == {"runner-driver-branch": "error"}


def test_a_cpu_wheel_ignores_cards_and_drivers(check):
    assert check("cpu-noavx", cards=nvidia("GTX 580"), driver=None, glibcxx="3.4.30") == {}


@pytest.mark.parametrize(
    ("kind", "spir", "expected"),
    [("gpu", True, None), ("gpu", False, "error"), ("cpu", True, "error")],
)
def test_sycl_needs_spir_on_a_gpu(check, kind, spir, expected):
    device = OpenClDevice(name="a device", platform="a platform", type=kind, spir=spir)
    assert check("sycl", opencl=(device,)).get("runner-spir") == expected


def test_sycl_warns_of_what_cannot_be_known(check):
    assert check("sycl", opencl=None) == {"runner-spir": "warning", "runner-compiler": "warning"}


@pytest.mark.parametrize(
    ("macos", "expected"), [("10.13.6", {}), ("11.7", {"runner-macos": "error"})]
)
def test_cuda_ends_with_high_sierra(check, macos, expected):
    assert check("macos-cc30", profile=MAC, macos=macos) == expected


def test_a_profile_that_leaves_out_libstdcxx_does_not_fail_a_wheel():
    (finding,) = check_needs(replace(K600, glibcxx=None), None, "3.4.19")
    assert (finding.severity, "add glibcxx" in finding.cure) == ("warning", True)


def test_measured_needs_are_compared_as_versions():
    assert check_needs(K600, "2.9", "3.4.9") == check_needs(K600, None, None) == []
    findings = check_needs(K600, "2.34", "3.4.29")
    assert [(f.id, f.severity) for f in findings] == [
        ("runner-glibc", "error"),
        ("runner-libstdcxx", "error"),
    ]
