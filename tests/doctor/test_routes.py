"""Which routes a machine is offered, and which one `install` takes."""

import re
from dataclasses import replace

import pytest

from tests.support.command import ROOT
from tests.support.machines import CELERON, CORE_2, WITH_AVX, profile
from tests.support.plans import MACHINE
from tfrevive.catalog.load import load_catalog
from tfrevive.cli.doctor_text import report_json
from tfrevive.core.errors import BadInput
from tfrevive.doctor.advice import Practice, advise
from tfrevive.doctor.taking import as_host, completed, reasons, take_route
from tfrevive.machine.described import named_patient, profiled_patient

CATALOG = load_catalog()
NEW_DRIVER = "535.183.01"


@pytest.fixture
def practice(cache):
    return Practice(catalog=CATALOG, builder=MACHINE, cache=cache, program="invoke")


@pytest.fixture
def machine(tmp_path):
    return lambda *given, **more: profiled_patient(profile(tmp_path, *given, **more))


def taken(patient, practice, name=None, host=None):
    return take_route(patient, advise(patient, practice), practice, name, host or as_host(patient))


def test_the_manuals_table_is_what_is_taken(practice):
    text = (ROOT / "docs/how-to/install.md").read_text()
    rows = re.findall(r"^\| ([^|`]+) \| `(\S+)`.* \| `(\S+)`.* \|$", text, re.M)
    assert len(rows) == 5
    for cards, *routes in rows:
        for card in re.findall(r"\d\.\d", cards) or [None, "R9 290"]:
            for cpu, route in zip(("haswell", "core2"), routes, strict=True):
                assert taken(named_patient(card, cpu), practice, host=MACHINE).name == route, card


@pytest.mark.parametrize(
    ("card", "flags", "glibc", "driver", "route"),
    [
        ("GTX 1080", WITH_AVX, "2.31", NEW_DRIVER, "official-2.22"),
        ("GTX 1080", WITH_AVX, "2.26", NEW_DRIVER, "official-2.14"),
        ("GTX 1080", WITH_AVX, "2.31", "470.256.02", "official-2.14"),
        ("GTX 1080", WITH_AVX, "2.31", "440.100", "official-2.2"),
        ("GTX 1080", f"{CELERON} avx2", "2.31", NEW_DRIVER, "conda-forge-2.14"),
        ("GTX 580", CORE_2, "2.31", "390.157", "conda-forge-2.14-cpu"),
        (None, WITH_AVX, "2.17", None, "official-2.14-cpu"),
    ],
)
def test_card_cpu_glibc_and_driver_count_together(
    practice, machine, card, flags, glibc, driver, route
):
    assert taken(machine(card, flags, glibc, driver), practice).name == route


def test_sycl_is_the_default_only_for_whoever_has_its_unpublished_files(practice):
    radeon = named_patient("R9 290", "haswell")
    (downloads := practice.cache.downloads).mkdir(parents=True)
    for file in ("ComputeCpp-CE-1.0.3-Ubuntu.16.04-64bit.tar.gz", "1a2b3c4d5e6f.tar.gz"):
        assert taken(radeon, practice, host=MACHINE).name == "official-2.22-cpu"
        assert taken(radeon, practice, "sycl", host=MACHINE).name == "sycl"
        (downloads / file).touch()
    assert taken(radeon, practice, host=MACHINE).name == "sycl"


def test_a_driver_that_suits_no_route_is_named(practice, machine):
    route = taken(machine("GTX 1060", CELERON, driver="440.100"), practice)
    assert (route.name, route.suits_driver) == ("conda-forge-2.14", False)
    assert "450.80.02" in str(route.findings)


def test_a_build_whose_cudnn_has_dropped_the_card_is_passed_over(practice, machine):
    patient = machine("GTX 780", CORE_2)
    advice = advise(patient, practice)
    assert [route.name for route in advice.routes][:2] == ["conda-forge-2.6", "cc35"]
    why = reasons(advice.routes[0], patient, advice, practice)
    assert "Not official-2.14: the CPU has no AVX." in why
    assert any("conda-forge-2.14: TensorFlow or its CUDA libraries" in line for line in why)
    with pytest.raises(BadInput, match=r"conda-forge-2\.14 does not fit"):
        taken(patient, practice, "conda-forge-2.14")


def test_the_json_keeps_recommended_and_lists_the_routes(practice, machine):
    patient = machine("GTX 770")
    report = report_json(patient, advise(patient, practice))
    routes = {route["name"]: route for route in report["routes"]}
    assert (report["recommended"], next(iter(routes))) == ("cc30", "cc30-retarget")
    assert (routes["cc30-retarget"]["hours"], routes["cc30"]["hours"][1]) == (None, 14)
    assert all(route["evidence"] and route["time"] for route in routes.values())


@pytest.mark.parametrize(
    ("name", "route"),
    [("source", "cc35"), ("conda-forge", "conda-forge-2.6"), (" cpu ", "official-2.22-cpu")],
)
def test_a_route_by_its_kind(practice, machine, name, route):
    assert taken(machine("Tesla K80"), practice, name).name == route


def test_a_misspelt_route_gets_a_suggestion(practice, machine):
    with pytest.raises(BadInput) as refusal:
        taken(machine("Tesla K80"), practice, "oficial-2.14")
    assert "official-2.14" in refusal.value.cure


def test_the_route_must_also_run_where_it_is_installed(practice):
    old = replace(MACHINE, cpu_flags=frozenset(CORE_2.split()))
    assert (
        taken(completed(named_patient("GTX 1080"), old), practice, host=old).kind == "conda-forge"
    )
    with pytest.raises(BadInput, match="no AVX"):
        taken(named_patient("GTX 1080", "haswell"), practice, "official", host=old)


def test_a_bundle_for_a_name_assumes_an_old_system(practice):
    assert taken(named_patient("GTX 1080"), practice).name == "official-2.14"


def test_every_ready_build_says_what_was_run_and_agrees_with_its_libraries():
    for ready in CATALOG.ready.values():
        assert len(ready.evidence.split()) > 5, ready.name
        limits = [
            it.accepts["capabilities"] for it in ready.libraries if "capabilities" in it.accepts
        ]
        for card in filter(ready.serves, ("3.0", "3.5", "3.7", "5.0", "6.1", "8.6", "9.0", "12.0")):
            assert all(card in limit for limit in limits), (ready.name, card)
