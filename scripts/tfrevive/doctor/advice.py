"""Decides what a patient should do. It reads the builder's disk and changes nothing."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from tfrevive.core.findings import Finding, errors_in
from tfrevive.doctor.choice import Choice, choices
from tfrevive.doctor.estimate import Estimate, check_disk, check_supplies, has_unpublished_files
from tfrevive.doctor.obstacles import obstacles
from tfrevive.doctor.platforms import platform_finding
from tfrevive.doctor.practice import Practice
from tfrevive.doctor.routes import Route, plan_for, routes
from tfrevive.machine.cards import candidates, capability_of, model_of
from tfrevive.machine.described import Patient
from tfrevive.machine.profile import Card
from tfrevive.machine.resources import disk_of

Verdict = Literal["build", "official", "none", "unclear"]
_ORDER = ("error", "warning", "info")
# A card's name cannot show these, and obstacles() explains the cards that no wheel can use.
_UNKNOWABLE = ("runner-no-driver",)
_SAID_ELSEWHERE = ("runner-card-unknown",)


@dataclass(frozen=True, kw_only=True)
class Advice:
    verdict: Verdict
    summary: str
    recommended: str | None = None
    """The target to build from source, where no official wheel fits. A route can be quicker."""
    evidence: str | None = None
    commands: Sequence[Sequence[str]] = ()
    alternatives: dict[str, str] = field(default_factory=dict)
    """Other targets that would work, with their summaries."""
    estimate: Estimate | None = None
    findings: Sequence[Finding] = ()
    routes: Sequence[Route] = ()
    candidates: Sequence["Candidate"] = ()
    """For a name that covers cards which differ."""


@dataclass(frozen=True)
class Candidate:
    capability: str | None
    pci_ids: Sequence[str]
    advice: Advice


def advise(patient: Patient, practice: Practice) -> Advice:
    advice = _decide(patient, practice)
    hidden = (*_SAID_ELSEWHERE, *(_UNKNOWABLE if patient.source == "name" else ()))

    def shown(findings: Sequence[Finding]) -> list[Finding]:
        kept = (finding for finding in dict.fromkeys(findings) if finding.id not in hidden)
        return sorted(kept, key=lambda finding: _ORDER.index(finding.severity))

    return replace(
        advice,
        findings=shown([*obstacles(patient), *advice.findings, *patient.findings]),
        routes=[replace(route, findings=shown(route.findings)) for route in advice.routes],
    )


def cpu_routes(patient: Patient, practice: Practice) -> list[Route]:
    return routes(patient, practice, choices(practice.catalog, patient, "cpu"), None)


def _decide(patient: Patient, practice: Practice) -> Advice:
    profile = patient.profile
    if foreign := platform_finding(profile):
        return Advice(verdict="none", summary=foreign.cause, findings=[foreign])
    card, options, found = patient.main_card, [], []
    if card:
        options = choices(practice.catalog, patient, "cuda")
        found = routes(patient, practice, options, capability_of(card))
        if official := next((route for route in found if route.kind == "official"), None):
            return _official_for_card(card, official, found, patient)
    elif profile.spir_gpus or any(_may_take_spir(other, patient) for other in profile.cards):
        options = choices(practice.catalog, patient, "sycl")
        found = [it for it in routes(patient, practice, options, None) if not it.is_ready]
        if found and not has_unpublished_files(found[0].target, practice.cache):
            found = [*(it for it in cpu_routes(patient, practice) if it.is_ready), *found]
    elif unclear := [other for other in profile.nvidia_cards if not capability_of(other)]:
        return _unclear(unclear[0], patient, practice)
    if advice := _build(options, found, patient, practice, ""):
        return advice
    refusals = errors_in(options[0].findings) if options else []
    if card and not options:
        cause = (
            f"Neither an official wheel nor a target serves capability {capability_of(card)} on"
            " this system and CPU."
        )
        refusals = [Finding("no-target", "error", cause, "Add a target with --toolchains FILE.")]
    fallback = _cpu_only(patient, practice)
    return replace(fallback, findings=[*refusals, *fallback.findings])


def _may_take_spir(card: Card, patient: Patient) -> bool:
    if card.vendor == "amd":
        return not (model := model_of(card)) or model.chip.spir
    # Most machines have an Intel GPU, and few owners mean it unless they name it.
    return card.vendor == "intel" and patient.source == "name"


def _unclear(card: Card, patient: Patient, practice: Practice) -> Advice:
    models, each = candidates(card), []
    for number in sorted({model.chip.capability for model in models}, key=lambda n: float(n or 0)):
        alike = [model for model in models if model.chip.capability == number]
        known = Card(vendor=alike[0].vendor, name=alike[0].name, pci_id=alike[0].pci_id)
        # A profile's path would stand for the card that is still unknown.
        profile = replace(patient.profile, cards=(known,))
        advice = advise(replace(patient, source="name", profile=profile, file=None), practice)
        each.append(Candidate(number, [model.pci_id for model in alike], advice))
    what = "names cards that differ" if models else "is not a known card"
    if any(finding.id == "cut-name" for finding in patient.findings):
        what = "has been cut short"
    return Advice(
        verdict="unclear", summary=f"No advice yet: '{card.name}' {what}.", candidates=each
    )


def _official_for_card(
    card: Card, official: Route, found: Sequence[Route], patient: Patient
) -> Advice:
    findings = list(official.findings)
    if not patient.knows_cpu:
        plain = next((route for route in found if route.kind in ("conda-forge", "source")), None)
        cure = f"Without it: {shlex.join(plain.command)}" if plain else ""
        findings.append(Finding("needs-avx", "info", "That wheel needs a CPU with AVX.", cure))
    return Advice(
        verdict="official",
        summary=f"No build is needed: the official {_release(official)} has code for the"
        f" {card.name}.{_where_to_install(patient)}",
        commands=[official.command],
        findings=findings,
        routes=found,
    )


def _cpu_only(patient: Patient, practice: Practice) -> Advice:
    cards = patient.profile.cards
    has_card = any(card.vendor != "intel" or patient.source == "name" for card in cards)
    opening = "No wheel can use the GPU as it is." if has_card else "No usable GPU was found."
    if patient.profile.nvidia_cards and not patient.main_card:
        opening = "No release of TensorFlow can use this GPU."
        opening = "WSL cannot use this GPU." if patient.profile.wsl else opening
    options = choices(practice.catalog, patient, "cpu")
    found = routes(patient, practice, options, None)
    if found and found[0].kind == "official":
        needs = "this CPU" if patient.knows_cpu else "any CPU with AVX"
        return Advice(
            verdict="none" if has_card else "official",
            summary=f"{opening} No build is needed to run on {needs}: the official"
            f" {_release(found[0])} does.{_where_to_install(patient)}",
            commands=[found[0].command],
            routes=found,
        )
    return _build(options, found, patient, practice, f"{opening} ") or Advice(
        verdict="none",
        summary=f"{opening} No target makes a CPU wheel for this system.",
        findings=errors_in(options[0].findings) if options else [],
        routes=found,
    )


def _release(route: Route) -> str:
    return f"TensorFlow {route.target.tools['tensorflow'].version}"


def _where_to_install(patient: Patient) -> str:
    here = patient.source == "machine"
    return "" if here else " Install it on the machine itself, or make a `bundle` for it."


def _build(
    options: Sequence[Choice],
    found: Sequence[Route],
    patient: Patient,
    practice: Practice,
    opening: str,
) -> Advice | None:
    if not (source := next((route for route in found if route.kind == "source"), None)):
        return None
    best = next(option for option in options if option.target is source.target)
    target, here = best.target, practice.builds_here(best, patient)
    plan = plan_for(best, patient, practice)
    # A machine that is known only by name has no memory, libraries or tools to find fault with.
    about_builder = plan.findings if here or patient.source != "name" else ()
    findings = [*best.findings, *about_builder, *check_supplies(plan, here)]
    findings += _retargeting(options, best, patient, practice)
    if here and source.estimate:
        root = practice.cache.root
        findings += check_disk(root, disk_of(root), source.estimate.disk_bytes)
    command = practice.build_command(best, patient)
    preview = [] if here else [[practice.program, "plan", *command[2:]]]
    where = "" if here else " on that machine (`plan` works here too)"
    advice = f"Build {target.name}{where}: {target.summary}."
    if (first := found[0]) is not source:
        advice = (
            f"The quickest route is {first.name}. {first.target.summary}."
            f"{_where_to_install(patient)} To build from source instead takes hours: {target.name}."
        )
        if target.backend == "sycl":
            advice += " Only that can use the GPU, and it needs files that are no longer published."
    others = (it.target for it in found if not it.is_ready and it is not source)
    return Advice(
        verdict="build",
        summary=opening + advice,
        recommended=target.name,
        evidence=target.evidence,
        commands=[*preview, command],
        alternatives={other.name: other.summary for other in others},
        estimate=source.estimate,
        findings=findings,
        routes=found,
    )


def _retargeting(
    options: Sequence[Choice], best: Choice, patient: Patient, practice: Practice
) -> Iterator[Finding]:
    """The quicker route, or why this CPU cannot take it."""
    if not (quick := next((option for option in options if option.target.retargets), None)):
        return
    name = quick.target.name
    if patient.lacks_avx:
        cause = f"{name} would take only minutes, but its wheel needs a CPU with AVX."
        yield Finding("needs-avx", "info", cause, f"So build {best.target.name} from source.")
    elif not errors_in(quick.findings):
        cause = (
            f"{name} makes a wheel in minutes, from the official one. It needs a CPU with AVX, and"
            " it is experimental: it has never run on a real card."
        )
        cause += "".join(f" {it.cause}" for it in quick.findings if it not in best.findings)
        cure = f"To try it: {shlex.join(practice.build_command(quick, patient))}"
        yield Finding("quicker-route", "info", cause, cure)
