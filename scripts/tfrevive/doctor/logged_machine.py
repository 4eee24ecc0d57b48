"""The machine that a log speaks of, as a patient."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from tfrevive.core.errors import BadInput
from tfrevive.doctor.described_machine import Patient, named_patient
from tfrevive.doctor.typed_cards import reported_card
from tfrevive.machine.cards import capability_of
from tfrevive.machine.chips import known_capabilities
from tfrevive.machine.profile import Card, Profile
from tfrevive.machine.smi_table import Row

UNNAMED_CARD = "NVIDIA card"
_SYSTEMS = {"macOS": "Darwin", "Windows": "Windows"}
_BEYOND_AVX = ("AVX2", "AVX512", "FMA")


def logged_patient(clues: Mapping[str, str], met_illegal_instruction: bool) -> Patient:
    profile = _with_cpu(clues, met_illegal_instruction)
    system = next((system for name, system in _SYSTEMS.items() if name in clues), "Linux")
    cards, driver = _cards(clues), clues.get("driver")
    return Patient("name", replace(profile, system=system, cards=cards, driver=driver))


def _cards(clues: Mapping[str, str]) -> tuple[Card, ...]:
    """Only those whose capability is settled. A logged capability counts for more than a name."""
    named = reported_card(Row(clues["card"], None)) if "card" in clues else None
    numbers = clues.get("cards") or clues.get("capability") or clues.get("capability asked for")
    numbers = numbers or (named and capability_of(named)) or ""
    return tuple(
        Card(vendor="nvidia", name=clues.get("card", UNNAMED_CARD), capability=number)
        for number in numbers.split(",")
        if number in known_capabilities()
    )


def _with_cpu(clues: Mapping[str, str], met_illegal_instruction: bool) -> Profile:
    """The first description that settles whether there is AVX. A virtual machine can hide it."""
    name, lacks = clues.get("CPU", ""), clues.get("CPU lacks", "").upper()
    descriptions = [clues.get("CPU flags", "")]
    if lacks.startswith(_BEYOND_AVX):
        descriptions.append("with avx")
    elif lacks or met_illegal_instruction:
        descriptions += [f"{name}, no avx", "no avx"]
    for text in filter(None, [*descriptions, name]):
        with suppress(BadInput):
            patient = named_patient(None, text)
            if all(finding.id != "cpu-unsettled" for finding in patient.findings):
                return patient.profile
    return replace(named_patient(None, "no avx").profile, cpu=None, cpu_flags=frozenset())
