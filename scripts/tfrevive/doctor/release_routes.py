"""The routes for a patient, and among them those that keep one release of TensorFlow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tfrevive.catalog.model import Target
from tfrevive.doctor.choice import Choice, choices, with_release
from tfrevive.doctor.described_machine import Patient
from tfrevive.doctor.practice import Practice
from tfrevive.doctor.routes import Route, made_routes, routes
from tfrevive.machine.cards import capability_of


@dataclass(frozen=True)
class Offer:
    """Each list has the quickest first."""

    every: Sequence[Route]
    keeping: Sequence[Route]


def offer(patient: Patient, practice: Practice, release: str | None, backend: str) -> Offer:
    """`release` is such as 2.2. A source route has the command `build`, which `plan` can show."""
    options = choices(practice.catalog, patient, backend)
    card = patient.main_card
    if backend == "cuda" and not card:
        found = list(made_routes(patient, practice, options))
    else:
        found = routes(patient, practice, options, capability_of(card) if card else None)
    every = [_as_build(route, options, patient, practice) for route in found]
    keeping = [route for route in every if series_of(route.target) == release]
    if release and all(route.kind != "source" for route in keeping):
        keeping += filter(None, [next(_other_release(options, release, patient, practice), None)])
    return Offer(every, keeping)


def series_of(target: Target) -> str:
    return ".".join(target.tools["tensorflow"].version.split(".")[:2])


def _other_release(
    options: Sequence[Choice], release: str, patient: Patient, practice: Practice
) -> Iterator[Route]:
    for option in options:
        if choice := with_release(practice.catalog, option, release, patient):
            for route in made_routes(patient, practice, [choice]):
                yield _as_build(route, [choice], patient, practice)


def _as_build(
    route: Route, options: Sequence[Choice], patient: Patient, practice: Practice
) -> Route:
    if route.kind != "source":
        return route
    choice = next(option for option in options if option.target is route.target)
    return replace(route, command=practice.build_command(choice, patient))
