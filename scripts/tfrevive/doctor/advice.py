"""Decides what a patient should do. It reads the builder's disk and changes nothing."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from tfrevive.catalog.model import Catalog
from tfrevive.core.findings import Finding, errors_in
from tfrevive.core.folders import Cache
from tfrevive.doctor.choice import Choice, choices
from tfrevive.doctor.described_machine import Patient
from tfrevive.doctor.estimate import Estimate, check_disk, check_supplies, estimate
from tfrevive.doctor.obstacles import obstacles
from tfrevive.doctor.official import OfficialWheel, official_wheel
from tfrevive.machine.cards import candidates, capability_of, model_of
from tfrevive.machine.profile import Card, Profile
from tfrevive.machine.storage import disk_of
from tfrevive.plan.plan import make_plan
from tfrevive.plan.profile_rules import check_driver

Verdict = Literal["build", "official", "none", "unclear"]
_ORDER = ("error", "warning", "info")
# A card's name cannot show these, and obstacles() explains the cards that no wheel can use.
_UNKNOWABLE = ("runner-no-driver",)
_SAID_ELSEWHERE = ("runner-card-unknown",)


@dataclass(frozen=True, kw_only=True)
class Practice:
    """Where the advice is given, and so where a build would run."""

    catalog: Catalog
    builder: Profile
    cache: Cache
    program: str
    toolchains: str | None = None


@dataclass(frozen=True, kw_only=True)
class Advice:
    verdict: Verdict
    summary: str
    recommended: str | None = None
    evidence: str | None = None
    commands: Sequence[Sequence[str]] = ()
    alternatives: dict[str, str] = field(default_factory=dict)
    """Other targets that would work, with their summaries."""
    estimate: Estimate | None = None
    findings: Sequence[Finding] = ()


def advise(patient: Patient, practice: Practice) -> Advice:
    advice = _decide(patient, practice)
    hidden = (*_SAID_ELSEWHERE, *(_UNKNOWABLE if patient.source == "name" else ()))
    found = dict.fromkeys([*obstacles(patient), *advice.findings, *patient.findings])
    shown = (finding for finding in found if finding.id not in hidden)
    return replace(advice, findings=sorted(shown, key=lambda f: _ORDER.index(f.severity)))


def _decide(patient: Patient, practice: Practice) -> Advice:
    profile = patient.profile
    if profile.architecture != "x86_64" or profile.system not in ("Linux", "Darwin"):
        cause = f"No target is for {profile.system} on {profile.architecture}."
        cure = "Targets make wheels for x86-64 Linux and for Intel Macs."
        return Advice(
            verdict="none", summary=cause, findings=[Finding("platform", "error", cause, cure)]
        )
    card, options = patient.main_card, []
    if card:
        if advice := _official_for_card(card, patient, practice):
            return advice
        options = choices(practice.catalog, patient, "cuda")
    elif profile.spir_gpus or any(_may_take_spir(other, patient) for other in profile.cards):
        options = choices(practice.catalog, patient, "sycl")
    elif unclear := [other for other in profile.nvidia_cards if not capability_of(other)]:
        what = "names cards that differ" if candidates(unclear[0]) else "is not a known card"
        return Advice(verdict="unclear", summary=f"No advice yet: '{unclear[0].name}' {what}.")
    if advice := _build(options, patient, practice, "Build"):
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


def _official_for_card(card: Card, patient: Patient, practice: Practice) -> Advice | None:
    if not (wheel := official_wheel(patient, capability_of(card))):
        return None
    findings = list(check_driver(wheel.cuda, wheel.driver, [card], patient.profile.driver))
    options = _working(choices(practice.catalog, patient, "cuda"))
    if patient.source == "name":
        cure = f"Without it: {' '.join(_command(options[0], patient, practice))}" if options else ""
        findings.append(Finding("needs-avx", "info", "That wheel needs a CPU with AVX.", cure))
    return Advice(
        verdict="official",
        summary=f"No build is needed: the official TensorFlow {wheel.version} has code for the"
        f" {card.name}.{_how_to_install(wheel, patient)}",
        commands=wheel.commands(practice.program, capability_of(card), _flags(options, practice)),
        findings=findings,
    )


def _cpu_only(patient: Patient, practice: Practice) -> Advice:
    has_card = patient.source == "name" or any(c.vendor != "intel" for c in patient.profile.cards)
    opening = "No wheel can use the GPU as it is." if has_card else "No usable GPU was found."
    if patient.profile.nvidia_cards and not patient.main_card:
        opening = "No release of TensorFlow can use this GPU."
    options = choices(practice.catalog, patient, "cpu")
    if wheel := official_wheel(patient, None):
        needs = "any CPU with AVX" if patient.source == "name" else "this CPU"
        return Advice(
            verdict="none" if has_card else "official",
            summary=f"{opening} No build is needed to run on {needs}: the official TensorFlow"
            f" {wheel.version} does.{_how_to_install(wheel, patient)}",
            commands=wheel.commands(practice.program, None, _flags(options, practice)),
        )
    return _build(options, patient, practice, f"{opening} For the CPU, build") or Advice(
        verdict="none",
        summary=f"{opening} No target makes a CPU wheel for this system.",
        findings=errors_in(options[0].findings) if options else [],
    )


def _how_to_install(wheel: OfficialWheel, patient: Patient) -> str:
    python = f" It needs {wheel.pip_needs}." if wheel.pip_needs else ""
    return python + ("" if patient.source == "machine" else " Install it on the machine itself.")


def _working(options: Sequence[Choice]) -> list[Choice]:
    return [option for option in options if not errors_in(option.findings)]


def _build(
    options: Sequence[Choice], patient: Patient, practice: Practice, opening: str
) -> Advice | None:
    working = _working(options)
    # A source build leads, since no retargeted wheel has run on a card.
    if not (best := next((option for option in working if not option.target.retargets), None)):
        return None
    others = [option for option in working if option is not best]
    target, here = best.target, _builds_here(best, patient, practice)
    builder = practice.builder if here else patient.profile
    plan = make_plan(practice.catalog, target, builder, practice.cache)
    cost, findings = estimate(plan), [*best.findings, *plan.findings]
    findings += [*check_supplies(plan, here), *_retargeting(options, best, patient, practice)]
    quicker = next((it.target.name for it in others if it.target.retargets), None)
    if here:
        findings += check_disk(practice.cache.root, disk_of(practice.cache.root), cost.disk_bytes)
    command = _command(best, patient, practice)
    preview = [] if here else [[practice.program, "plan", *command[2:]]]
    where = "" if here else " on that machine (`plan` works here too)"
    return Advice(
        verdict="build",
        summary=f"{opening} {target.name}{where}: {target.summary}."
        + (f" That takes hours, so consider trying {quicker} first." if quicker else ""),
        recommended=target.name,
        evidence=target.evidence,
        commands=[*preview, command],
        alternatives={other.target.name: other.target.summary for other in others},
        estimate=cost,
        findings=findings,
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
        cure = f"To try it: {shlex.join(_command(quick, patient, practice))}"
        yield Finding("quicker-route", "info", cause, cure)


def _builds_here(choice: Choice, patient: Patient, practice: Practice) -> bool:
    """Nothing is cross-compiled, so a profile of another system is built for on its own machine."""
    platform = (practice.builder.system, practice.builder.architecture)
    return patient.source != "profile" or platform == (choice.target.system, "x86_64")


def _command(choice: Choice, patient: Patient, practice: Practice) -> list[str]:
    return [practice.program, "build", *_flags([choice], practice, patient.file)]


def _flags(options: Sequence[Choice], practice: Practice, profile: str | None = None) -> list[str]:
    """What selects the first of the options, if there is one."""
    if not options:
        return []
    flags = ["--target", options[0].target.name]
    if practice.toolchains:
        flags += ["--toolchains", practice.toolchains]
    if profile:
        return [*flags, "--profile", profile]
    settings = map("=".join, options[0].settings.items())
    return [*flags, *(word for setting in settings for word in ("--set", setting))]
