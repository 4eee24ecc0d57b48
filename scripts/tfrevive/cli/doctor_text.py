"""A patient and the advice for it, as text and as JSON."""

import shlex
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

from tfrevive.core.console import size_text
from tfrevive.doctor.advice import Advice, Candidate
from tfrevive.doctor.estimate import Estimate
from tfrevive.doctor.routes import Route
from tfrevive.machine.cards import alike, candidates, capability_of, last_driver_of, model_of
from tfrevive.machine.described import Patient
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
        **asdict(replace(advice, routes=(), candidates=())),
        "routes": [route.to_json() for route in advice.routes],
        "candidates": [
            {
                "capability": it.capability,
                "pci_ids": it.pci_ids,
                "verdict": it.advice.verdict,
                "recommended": it.advice.recommended,
                "summary": it.advice.summary,
                "routes": [route.to_json() for route in it.advice.routes],
            }
            for it in advice.candidates
        ],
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
    title = {
        "machine": "This machine",
        "profile": f"Profile {patient.file}",
        "name": "As described",
    }
    # Where a quicker route leads, the build's details would only be in the way.
    builds = bool(advice.routes) and advice.routes[0].kind == "source"
    sections = {
        title[patient.source]: machine_text(patient),
        "Findings": [textwrap.indent(str(finding), "  ") for finding in advice.findings],
        "Routes, quickest first": [route_text(route) for route in advice.routes],
        "Cost": cost_text(advice.estimate) if advice.estimate and builds else [],
        "Advice": [_wrapped(advice.summary, "  "), *map(_candidate_text, advice.candidates)],
        "Next": [f"  {shlex.join(command)}" for command in _next_commands(advice)],
    }
    return "\n\n".join("\n".join([name, *lines]) for name, lines in sections.items() if lines)


def machine_text(patient: Patient) -> list[str]:
    profile = patient.profile
    facts = [("GPU", _card_text(card)) for card in profile.cards]
    unseen = patient.source == "name" or profile.system == "Windows"
    facts = facts or [("GPU", "none given" if unseen else "none found")]
    if patient.source != "name" and patient.knows_cpu:
        facts += _machine_rows(profile)
    else:
        facts += [("Driver", f"NVIDIA {profile.driver}")] if profile.driver else []
        unsure = any(finding.id == "cpu-unsettled" for finding in patient.findings)
        facts += [("CPU", _cpu_text(profile) + " (assumed)" * unsure)] if patient.knows_cpu else []
    return [_row(*fact) for fact in facts]


def route_text(route: Route) -> str:
    notes = [f"{route.target.summary}.", f"Tested so far: {route.target.evidence}"]
    notes += [finding.cause for finding in route.findings if finding.id == "runner-driver"]
    heading = f"  {route.name} ({route.kind}): {route.time}"
    return "\n".join([heading, *(_wrapped(note, "    ") for note in notes)])


def cost_text(cost: Estimate) -> list[str]:
    return [_row(*row) for row in _cost_rows(cost)]


def _next_commands(advice: Advice) -> Sequence[Sequence[str]]:
    quick = [route.command for route in advice.routes[:1] if route.kind != "source"]
    return quick or advice.commands


def _candidate_text(candidate: Candidate) -> str:
    kind = f", capability {candidate.capability}" if candidate.capability else ""
    heading = _wrapped(f"If its id is {' or '.join(candidate.pci_ids)}{kind}:", "  ")
    commands = (f"    {shlex.join(command)}" for command in _next_commands(candidate.advice))
    return "\n".join([heading, _wrapped(candidate.advice.summary, "    "), *commands])


def _cpu_text(profile: Profile) -> str:
    avx = "AVX" if "avx" in profile.cpu_flags else "no AVX"
    march = f", {avx}, -march={best_march(profile.cpu_flags)}"
    return (profile.cpu or "unnamed") + (march if profile.architecture == "x86_64" else "")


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
    yield "CPU", _cpu_text(profile)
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
    size = cost.download_bytes
    jobs = "1 job" if cost.jobs == 1 else f"{cost.jobs} jobs"
    figures = {
        "download": f"at least {size_text(size)}" if size else "size unknown",
        "disk": f"about {size_text(cost.disk_bytes)}",
        "memory": f"about {cost.memory_mb} MB with {jobs}",
        "time": cost.time,
    }
    return ((name.title(), f"{it} ({cost.basis[name]})") for name, it in figures.items())


def _row(label: str, text: str) -> str:
    return _wrapped(text, f"  {label:<10}")


def _wrapped(text: str, lead: str) -> str:
    indent = " " * len(lead)
    return textwrap.fill(
        text, WIDTH, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False
    )
