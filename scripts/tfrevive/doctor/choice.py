"""Picks the catalogue's targets that suit a patient, best first."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import Bundled, Catalog, Target, is_for
from tfrevive.core.errors import BadInput
from tfrevive.core.findings import Finding, errors_in
from tfrevive.machine.cards import LOWEST_CAPABILITY, within_reach
from tfrevive.machine.described import Patient
from tfrevive.plan.compatibility import check_tools
from tfrevive.plan.profile_rules import (
    check_avx,
    check_cpu_floor,
    check_gpu,
    check_run_profile,
    profile_settings,
)
from tfrevive.plan.resolve import resolve_target
from tfrevive.plan.tool_choice import find_tool


@dataclass(frozen=True)
class Choice:
    target: Target
    """With `settings` applied."""
    settings: Mapping[str, str]
    """Where the patient needs something other than the target's own value."""
    findings: list[Finding]
    """About running the wheel on the patient."""


def choices(catalog: Catalog, patient: Patient, backend: str) -> list[Choice]:
    """The target made for the nearest capability leads; the catalogue's order settles the rest."""
    wanted = profile_settings(within_reach(patient.profile))
    if not patient.knows_cpu:
        del wanted["march"]
    if backend != "cuda":
        wanted.pop("capabilities", None)
    numbers = [Version(number) for number in wanted.get("capabilities", "").split(",") if number]
    targets = [
        target
        for target in _real_targets(catalog)
        if (target.backend, target.system) == (backend, patient.profile.system)
        and all(_compiles(catalog, target, number) for number in numbers)
    ]
    if not numbers or numbers[0] != LOWEST_CAPABILITY:
        targets = [target for target in targets if not target.retargets]
    if numbers:
        targets.sort(key=lambda target: _nearness(target, numbers[0]), reverse=True)
    return [_choice(catalog, target, wanted, patient) for target in targets]


def with_release(catalog: Catalog, choice: Choice, release: str, patient: Patient) -> Choice | None:
    """The same choice for another release of TensorFlow, if the catalogue can build that."""
    settings = {**choice.settings, "tensorflow": release}
    if choice.target.retargets or not find_tool(catalog, "tensorflow", release, {}):
        return None
    try:
        target = resolve_target(catalog, choice.target.name, map("=".join, settings.items()))
    except BadInput:
        return None
    # A fork is not the release, and a release that states no CUDA is not known to work with one.
    source = target.tools["tensorflow"]
    unknown = "+" in source.label or (target.backend == "cuda" and "cuda" not in source.accepts)
    if unknown or errors_in(check_tools(catalog, target, Path(), None)):
        return None
    return Choice(target, settings, _objections(target, patient))


def _real_targets(catalog: Catalog) -> Iterator[Target]:
    for name in catalog.targets:
        target = resolve_target(catalog, name)
        if not isinstance(target.tools["tensorflow"].source, Bundled):
            yield target


def _compiles(catalog: Catalog, target: Target, capability: Version) -> bool:
    card = replace(target, capabilities=(str(capability),))
    return not any(f.id.endswith("-capabilities") for f in check_tools(catalog, card, Path(), None))


def _nearness(target: Target, capability: Version) -> Version:
    own = Version(target.capabilities[0])
    return own if own <= capability else Version("0")


def _choice(catalog: Catalog, plain: Target, wanted: Mapping[str, str], patient: Patient) -> Choice:
    own = {"march": plain.march, "capabilities": ",".join(plain.capabilities)}
    settings = {
        key: value
        for key, value in sorted(wanted.items())
        if value != own[key] and is_for(plain.method, key)
    }
    target = resolve_target(catalog, plain.name, map("=".join, settings.items()))
    return Choice(target, settings, _objections(target, patient))


def _objections(target: Target, patient: Patient) -> list[Finding]:
    profile = within_reach(patient.profile)
    if patient.source != "name":
        return check_run_profile(target, profile)
    findings = check_gpu(target, profile)
    if patient.knows_cpu and target.retargets:
        findings += check_avx(target, profile, "that machine")
    elif patient.knows_cpu:
        findings += check_cpu_floor(target, profile)
    return findings
