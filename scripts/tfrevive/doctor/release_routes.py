"""The routes for a patient, and among them those that keep one release of TensorFlow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from tfrevive.catalog.model import Target
from tfrevive.doctor.choice import Choice, choices, with_release
from tfrevive.doctor.practice import FOLDER, Practice
from tfrevive.doctor.routes import Route, made_routes, routes
from tfrevive.machine.cards import capability_of
from tfrevive.machine.described import Patient
from tfrevive.plan.tool_choice import find_tool

_OFFICIAL_PTX = Version("3.5")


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
    if card and keeping and keeping[0].kind == "source":
        keeping[:0] = _official_wheel(keeping[0], patient, practice)
    # Code for TensorFlow 1 is more likely to run on another 1.x than on 2.x.
    every.sort(key=lambda it: (it.kind == "source", not same_interface(it.target, release)))
    return Offer(every, keeping)


def same_interface(target: Target, release: str | None) -> bool:
    return not release or series_of(target).partition(".")[0] == release.partition(".")[0]


def series_of(target: Target) -> str:
    return ".".join(target.tools["tensorflow"].version.split(".")[:2])


def _other_release(
    options: Sequence[Choice], release: str, patient: Patient, practice: Practice
) -> Iterator[Route]:
    for option in options:
        if choice := with_release(practice.catalog, option, release, patient):
            for route in made_routes(patient, practice, [choice]):
                yield _as_build(route, [choice], patient, practice)


def _official_wheel(build: Route, patient: Patient, practice: Practice) -> Iterator[Route]:
    """A wheel that the catalogue has for retargeting serves a later card as it is."""
    if patient.lacks_avx or Version(build.target.capabilities[0]) < _OFFICIAL_PTX:
        return
    wheel = find_tool(practice.catalog, "tensorflow-wheel", series_of(build.target), {})
    if wheel and build.target.system == "Linux":
        name = wheel.pins[0].file.partition("-")[0].replace("_", "-")
        command = [practice.program, "install", "--into", FOLDER]
        yield replace(
            build,
            kind="official",
            target=replace(build.target, tools={**build.target.tools, "tensorflow": wheel}),
            command=[*command, "--wheel", f"{name}=={wheel.version}"],
            estimate=None,
        )


def _as_build(
    route: Route, options: Sequence[Choice], patient: Patient, practice: Practice
) -> Route:
    if route.kind != "source":
        return route
    choice = next(option for option in options if option.target is route.target)
    return replace(route, command=practice.build_command(choice, patient))
