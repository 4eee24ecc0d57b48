"""Picks the one route that `install` or `bundle` takes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tfrevive.core.errors import BadInput, suggest
from tfrevive.core.findings import errors_in
from tfrevive.doctor.advice import Advice, cpu_routes
from tfrevive.doctor.practice import Practice
from tfrevive.doctor.routes import Route, loads_on
from tfrevive.machine.cards import capability_of
from tfrevive.machine.described import Patient
from tfrevive.machine.profile import Profile
from tfrevive.plan.profile_rules import SYSROOT_GLIBC


def completed(patient: Patient, machine: Profile) -> Patient:
    """With the CPU of `machine` if none was named. The environment has to run there."""
    if patient.knows_cpu:
        return patient
    profile = replace(patient.profile, cpu=machine.cpu, cpu_flags=machine.cpu_flags)
    return replace(patient, profile=profile)


def as_host(patient: Patient) -> Profile:
    """For a bundle. A system that is not described is taken to be an old one."""
    profile = patient.profile
    glibc = SYSROOT_GLIBC if patient.source == "name" else profile.glibc
    flags = profile.cpu_flags if patient.knows_cpu else frozenset({"avx"})
    return replace(profile, glibc=glibc, cpu_flags=flags)


def take_route(
    patient: Patient,
    advice: Advice,
    practice: Practice,
    name: str | None,
    host: Profile,
    present: str | None = None,
) -> Route:
    """The first, or the one called `name`, among those that can also run on `host`.

    If `name` is a kind, the route that is `present` in the folder comes before others of that kind.
    """
    offered = list(advice.routes)
    if name is not None:
        offered += cpu_routes(patient, practice)
        offered = sorted(
            _called(name.strip(), offered, practice), key=lambda it: it.name != present
        )
    if not offered:
        causes = "\n".join([advice.summary, *map(str, errors_in(advice.findings))])
        raise BadInput(causes, "`doctor`, with the same flags, says more.")
    for route in offered:
        if route.target.system != "Linux":
            cause = f"{route.name} is for macOS, and environments are made only for Linux."
            raise BadInput(cause, f"Run `build --target={route.name}` there, and pip install it.")
        if _runs_on(route, host, practice):
            return route
    has = f"glibc {host.glibc} and {'AVX' if 'avx' in host.cpu_flags else 'no AVX'}"
    raise BadInput(
        f"{offered[0].name} cannot run on a machine with {has}.",
        "Take another route. For a machine that is elsewhere, use `bundle` with its --profile.",
    )


def reasons(route: Route, patient: Patient, advice: Advice, practice: Practice) -> list[str]:
    """Why this route suits the machine, and why those that the catalogue prefers do not."""
    card = patient.main_card
    number = capability_of(card) if card and route.target.backend == "cuda" else None
    lines = [f"It has code for the {card.name}, of capability {number}."] if card and number else []
    if route.target.backend == "cpu":
        lines.append("It runs on the CPU alone.")
    passed_over = defaultdict(list)
    for ready in practice.catalog.ready.values():
        if ready.name == route.name:
            break
        if bool(ready.libraries) == bool(number) and route.target.backend != "sycl":
            passed_over[_obstacle(ready.name, number, patient, advice, practice)].append(ready.name)
    return [*lines, *(f"Not {', '.join(names)}: {why}." for why, names in passed_over.items())]


def _obstacle(
    name: str, card: str | None, patient: Patient, advice: Advice, practice: Practice
) -> str:
    ready = practice.catalog.ready[name]
    listed = next((route for route in advice.routes if route.name == name), None)
    if card and not ready.serves(card):
        return f"TensorFlow or its CUDA libraries have no code for capability {card}"
    if ready.avx and (patient.lacks_avx or "avx" not in practice.builder.cpu_flags):
        return "the CPU has no AVX"
    if listed and not listed.suits_driver:
        return f"the driver is older than {ready.driver}"
    machines = (patient, Patient("machine", practice.builder))
    if not all(loads_on(ready, machine) for machine in machines):
        return f"glibc is older than {ready.glibc}"
    return "another route was asked for"


def _called(name: str, offered: Sequence[Route], practice: Practice) -> list[Route]:
    """A kind stands for the routes of that kind, and `cpu` for those that use no card."""
    found = [it for it in offered if it.name == name]
    found = found or [it for it in offered if name in (it.kind, it.target.backend)]
    if not found:
        known = name in practice.catalog.ready or name in practice.catalog.targets
        cause = f"{name} does not fit that machine." if known else f"There is no route '{name}'."
        names = {route.name for route in offered}
        fitting = f"Choose from: {', '.join(sorted(names))}." if known else suggest(name, names)
        raise BadInput(cause, fitting if names else "`doctor`, with the same flags, says why.")
    return found


def _runs_on(route: Route, host: Profile, practice: Practice) -> bool:
    if route.is_ready:
        return loads_on(practice.catalog.ready[route.name], Patient("machine", host))
    return route.kind == "source" or "avx" in host.cpu_flags
