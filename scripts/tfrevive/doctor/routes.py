"""Every way to a working TensorFlow that fits a patient, quickest first."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from tfrevive.catalog.model import Catalog, Ready, Target
from tfrevive.core.console import size_text
from tfrevive.core.findings import Finding, errors_in
from tfrevive.doctor.choice import Choice
from tfrevive.doctor.estimate import Estimate, estimate
from tfrevive.doctor.practice import Practice
from tfrevive.machine.cards import capability_of, within_reach
from tfrevive.machine.described import Patient
from tfrevive.machine.march import best_march, has_flag
from tfrevive.machine.profile import Card, Profile
from tfrevive.plan.profile_rules import check_driver, reaches
from tfrevive.plan.retarget_tools import OFFICIAL_MARCH
from tfrevive.plan.source_plan import SourcePlan, make_source_plan
from tfrevive.runtime.ready import ready_target
from tfrevive.toolchain.space import download_size

Kind = Literal["official", "conda-forge", "retarget", "source"]
# conda-forge compiles for -march=nocona.
_LEAST_FLAG = "pni"


@dataclass(frozen=True, kw_only=True)
class Route:
    kind: Kind
    target: Target
    command: Sequence[str]
    download_bytes: int
    findings: Sequence[Finding]
    """What the machine must still be given, such as a driver."""
    estimate: Estimate | None = None
    """Only a source build has one."""

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def is_ready(self) -> bool:
        return self.kind in ("official", "conda-forge")

    @property
    def suits_driver(self) -> bool:
        return all(finding.id != "runner-driver" for finding in self.findings)

    @property
    def time(self) -> str:
        if self.estimate:
            return self.estimate.time
        work = "minutes" if self.is_ready else "minutes of compiling"
        size = self.download_bytes
        return f"{work}, after {size_text(size)} of downloads" if size else work

    def to_json(self) -> dict[str, object]:
        return {
            "name": self.name,
            "kind": self.kind,
            "tensorflow": self.target.tools["tensorflow"].version,
            "summary": self.target.summary,
            "uses_gpu": self.target.backend != "cpu",
            "command": self.command,
            "time": self.time,
            "hours": self.estimate.hours if self.estimate else None,
            "download_bytes": self.download_bytes,
            "evidence": self.target.evidence,
            "findings": [asdict(finding) for finding in self.findings],
        }


def routes(
    patient: Patient, practice: Practice, options: Sequence[Choice], card: str | None
) -> list[Route]:
    """For the card of that capability, or for the CPU. `options` are the targets to consider."""
    builds = practice.catalog.ready.values()
    fitting = (it for it in builds if (it.serves(card) if card else not it.libraries))
    ready = [_ready(it, patient, practice) for it in fitting if loads_on(it, patient)]
    # A newer driver is less trouble than a build, but no change at all is less still.
    ready.sort(key=lambda route: not route.suits_driver)
    made = sorted(made_routes(patient, practice, options), key=lambda it: it.kind == "source")
    return [*(route for route in ready if not errors_in(route.findings)), *made]


def loads_on(ready: Ready, patient: Patient) -> bool:
    """What a name leaves unsaid is taken to fit."""
    profile = patient.profile
    flag = "avx" if ready.avx else _LEAST_FLAG
    flags_unknown = not patient.knows_cpu or not (profile.cpu_flags or ready.avx)
    return (
        (profile.system, profile.architecture) == ("Linux", "x86_64")
        and (flags_unknown or _has(flag, profile))
        and (
            (patient.source == "name" and not profile.glibc) or reaches(profile.glibc, ready.glibc)
        )
    )


def made_routes(patient: Patient, practice: Practice, options: Sequence[Choice]) -> Iterator[Route]:
    for choice in (option for option in options if not errors_in(option.findings)):
        target = choice.target
        command = practice.install_command(target.name, patient, target.march, card=True)
        if target.system != "Linux":
            command = practice.build_command(choice, patient)
        cost = None if target.retargets else estimate(plan_for(choice, patient, practice))
        # The system's GCC spares the download of the pinned one.
        tools = (tool for key, tool in target.tools.items() if key != "host-gcc")
        yield Route(
            kind="source" if cost else "retarget",
            target=target,
            command=command,
            download_bytes=(
                cost.download_bytes if cost else download_size(tools, practice.cache.downloads)
            ),
            findings=choice.findings,
            estimate=cost,
        )


def plan_for(choice: Choice, patient: Patient, practice: Practice) -> SourcePlan:
    builder = practice.builder if practice.builds_here(choice, patient) else patient.profile
    return make_source_plan(practice.catalog, choice.target, builder, practice.cache)


def _has(flag: str, profile: Profile) -> bool:
    """A virtual machine can list AVX2 and hide AVX, so that one is never inferred."""
    return flag in profile.cpu_flags if flag == "avx" else has_flag(flag, profile.cpu_flags)


def ready_target_for(catalog: Catalog, ready: Ready, patient: Patient) -> Target:
    march = best_march(patient.profile.cpu_flags) if patient.lacks_avx else OFFICIAL_MARCH
    return ready_target(
        catalog, ready, sorted({*_served(ready, patient).values()}, key=float), march
    )


def _served(ready: Ready, patient: Patient) -> dict[Card, str]:
    numbers = {card: capability_of(card) for card in within_reach(patient.profile).nvidia_cards}
    return {card: number for card, number in numbers.items() if number and ready.serves(number)}


def _ready(ready: Ready, patient: Patient, practice: Practice) -> Route:
    served, downloads = _served(ready, patient), practice.cache.downloads
    findings: list[Finding] = []
    if ready.cuda and ready.driver:
        findings += check_driver(ready.cuda, ready.driver, served, patient.profile.driver)
    target = ready_target_for(practice.catalog, ready, patient)
    return Route(
        kind=ready.kind,
        target=target,
        command=practice.install_command(ready.name, patient, target.march, card=bool(served)),
        download_bytes=sum(it.size or 0 for it in ready.pins if not (downloads / it.file).exists()),
        findings=findings,
    )
