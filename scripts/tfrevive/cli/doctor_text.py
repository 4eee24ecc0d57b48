"""A patient and the advice for it, as text and as JSON."""

import shlex
import textwrap
from collections.abc import Iterator
from dataclasses import asdict

from tfrevive.core.console import size_text
from tfrevive.doctor.advice import Advice
from tfrevive.doctor.described_machine import Patient
from tfrevive.doctor.estimate import Estimate
from tfrevive.machine.cards import alike, candidates, capability_of, last_driver_of, model_of
from tfrevive.machine.march import best_march
from tfrevive.machine.profile import Card, Profile

WIDTH = 100


def report_json(patient: Patient, advice: Advice) -> dict[str, object]:
    profile = patient.profile
    machine = {
        **{key: value for key, value in asdict(profile).items() if key != "cards"},
        "cpu_flags": sorted(profile.cpu_flags),
        "march": best_march(profile.cpu_flags),
    }
    return {
        **asdict(advice),
        "cards": [_card_json(card) for card in profile.cards],
        "machine": None if patient.source == "name" else machine,
    }


def _card_json(card: Card) -> dict[str, object]:
    model, models = model_of(card), candidates(card)
    return {
        **asdict(card),
        "capability": capability_of(card),
        "family": model.chip.family if model else None,
        "last_driver": last_driver_of(card),
        "candidates": [
            {"name": m.name, "pci_id": m.pci_id, "chip": m.code, "capability": m.chip.capability}
            for m in (() if alike(models) else models)
        ],
    }


def report_text(patient: Patient, advice: Advice) -> str:
    facts = [("GPU", _card_text(card)) for card in patient.profile.cards] or [("GPU", "none found")]
    if patient.source != "name":
        facts += _machine_rows(patient.profile)
    title = {"machine": "This machine", "profile": f"Profile {patient.file}", "name": "The card"}
    sections = {
        title[patient.source]: [_row(*fact) for fact in facts],
        "Findings": [textwrap.indent(str(finding), "  ") for finding in advice.findings],
        "Other targets that fit": [f"  {name}: {it}" for name, it in advice.alternatives.items()],
        "Cost": [_row(*row) for row in _cost_rows(advice.estimate)] if advice.estimate else [],
        "Advice": [
            _wrapped(text, "  ")
            for text in (advice.summary, advice.evidence and f"Tested so far: {advice.evidence}")
            if text
        ],
        "Next": [f"  {shlex.join(command)}" for command in advice.commands],
    }
    return "\n\n".join("\n".join([name, *lines]) for name, lines in sections.items() if lines)


def _card_text(card: Card) -> str:
    model, capability = model_of(card), capability_of(card)
    details = [
        model and model.chip.family,
        capability and f"capability {capability}",
        model and model.notebook and "notebook",
        card.memory_mb and f"{card.memory_mb} MB",
        card.pci_id and card.pci_id not in card.name and f"PCI id {card.pci_id}",
    ]
    return ", ".join([card.name, *(str(detail) for detail in details if detail)])


def _machine_rows(profile: Profile) -> Iterator[tuple[str, str]]:
    if profile.nvidia_cards and profile.system == "Linux":
        yield "Driver", f"NVIDIA {profile.driver}" if profile.driver else "NVIDIA's is not loaded"
    for device in profile.opencl or ():
        spir = "takes SPIR" if device.spir else "no SPIR"
        yield "OpenCL", f"{device.name} ({device.type}, {device.platform}), {spir}"
    if profile.opencl == ():
        yield "OpenCL", "no devices"
    avx = "AVX" if "avx" in profile.cpu_flags else "no AVX"
    march = f", {avx}, -march={best_march(profile.cpu_flags)}"
    yield "CPU", (profile.cpu or "unnamed") + (march if profile.architecture == "x86_64" else "")
    yield "Size", f"{profile.cores} cores, {profile.memory_mb} MB of memory"
    versions = {
        "glibc": profile.glibc,
        "GLIBCXX": profile.glibcxx,
        "macOS": profile.macos,
        "Xcode": profile.xcode,
    }
    known = (f"{name} {version}" for name, version in versions.items() if version)
    yield "System", ", ".join([f"{profile.system} {profile.architecture}", *known])


def _cost_rows(cost: Estimate) -> Iterator[tuple[str, str]]:
    (low, high), size = cost.hours, cost.download_bytes
    jobs = "1 job" if cost.jobs == 1 else f"{cost.jobs} jobs"
    figures = {
        "download": f"at least {size_text(size)}" if size else "size unknown",
        "disk": f"about {size_text(cost.disk_bytes)}",
        "memory": f"about {cost.memory_mb} MB with {jobs}",
        "time": f"roughly {high} hours" if low == high else f"roughly {low} to {high} hours",
    }
    return ((name.title(), f"{it} ({cost.basis[name]})") for name, it in figures.items())


def _row(label: str, text: str) -> str:
    return _wrapped(text, f"  {label:<10}")


def _wrapped(text: str, lead: str) -> str:
    indent = " " * len(lead)
    return textwrap.fill(
        text, WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False
    )
