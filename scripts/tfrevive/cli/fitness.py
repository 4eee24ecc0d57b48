"""Refuses a TensorFlow that does not suit the machine, and names a route that does."""

from collections.abc import Sequence
from dataclasses import replace

from tfrevive.cli.doctor import practice_of
from tfrevive.cli.options import Options
from tfrevive.core.console import say
from tfrevive.core.errors import BadInput
from tfrevive.core.findings import Finding
from tfrevive.doctor.advice import advise
from tfrevive.doctor.routes import Route
from tfrevive.machine.cards import capability_of
from tfrevive.machine.described import Patient
from tfrevive.machine.profile import Profile
from tfrevive.package.audit import audit, errors_once_installed, running_findings
from tfrevive.package.distribution import Distribution
from tfrevive.package.fatbin import CUBIN
from tfrevive.plan.resolve import NONE, resolve_target
from tfrevive.smoke.real_card import is_for

_ABOUT_THE_CARD = ("no-code-for-card", "library-lacks-card")


def faults_of(distribution: Distribution, machines: Sequence[Profile]) -> list[Finding]:
    """Those that keep it from serving its own target, or from starting on one of `machines`."""
    starting = (finding for it in machines for finding in running_findings(distribution, it))
    return [*dict.fromkeys([*errors_once_installed(distribution, audit(distribution)), *starting])]


def fit_wheel(
    distribution: Distribution,
    options: Options,
    patient: Patient | None,
    machines: Sequence[Profile],
) -> Distribution:
    """Whoever names a wheel with no GPU code at all is taken to want the CPU."""
    target = distribution.target
    if (
        distribution.is_for_a_machine
        and target.backend == "cuda"
        and not distribution.contents.code.containers
    ):
        say("This TensorFlow has no code for any card, so it will use the CPU alone.")
        own = (it for it in target.overrides if not it.startswith(("capabilities", "cud")))
        target = resolve_target(
            distribution.catalog, target.base, [*own, f"cuda={NONE}"], target.name
        )
        distribution = replace(distribution, target=target)
    faults = faults_of(distribution, machines)
    # A wheel's own record says nothing of the card that the environment was described for.
    card = patient.main_card if patient and patient.source != "machine" else None
    if (
        patient
        and card
        and target.backend == "cuda"
        and not (faults or uses_card(distribution, patient))
    ):
        faults = [Finding("no-code-for-card", "error", f"It has no code for the {card.name}.")]
    if not faults:
        return distribution
    route = first_route(options, patient) if patient else None
    cures = [f"Take a route that suits the machine, with --route {route.name}"] if route else []
    if distribution.is_for_a_machine and all(it.id in _ABOUT_THE_CARD for it in faults):
        cures.append(f"To use this wheel on the CPU alone, add --set cuda={NONE}")
    causes = [
        f"{distribution.contents.path.name} does not suit the machine.",
        *(it.cause for it in faults),
    ]
    raise BadInput("\n".join(causes), "\n".join(cures) or faults[0].cure)


def why_unsuited(
    distribution: Distribution, patient: Patient, machines: Sequence[Profile]
) -> str | None:
    """For a wheel that nobody has named. It must have been made for just such a machine."""
    code, card = distribution.contents.code, patient.main_card
    for fault in faults_of(distribution, machines):
        return fault.cause
    if card and not (
        uses_card(distribution, patient) and code.usable(capability_of(card) or "", (CUBIN,))
    ):
        return f"It was not made for the {card.name}."
    idle = (
        not patient.profile.spir_gpus
        if distribution.contents.sycl
        else code.containers and not card
    )
    return "The machine has no card for it." if idle else None


def uses_card(distribution: Distribution, patient: Patient) -> bool:
    if not (capability := patient.main_card and capability_of(patient.main_card)):
        return distribution.contents.sycl
    if distribution.is_ready_build and distribution.ready:
        return distribution.ready.serves(capability)
    return distribution.contents.code.mostly_serves(capability) and is_for(distribution, capability)


def first_route(options: Options, patient: Patient) -> Route | None:
    return next(iter(advise(patient, practice_of(options)).routes), None)
