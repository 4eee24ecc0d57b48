"""Cures that name a route, for the release and the machine in a log."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from tfrevive.catalog.model import Target
from tfrevive.doctor.practice import Practice
from tfrevive.doctor.release_routes import Offer, offer, same_interface
from tfrevive.doctor.routes import Route
from tfrevive.machine.described import UNNAMED_CARD, Patient
from tfrevive.machine.profile import Card

_WAYS = {
    "official": "the official TensorFlow {}, which installs in minutes",
    "conda-forge": "conda-forge's TensorFlow {}, which installs in minutes",
    "retarget": "the official TensorFlow {} retargeted to the card, which takes minutes",
    "source": "a build of TensorFlow {} from source, which takes hours",
}
_TOOLS = {"bazel": "Bazel", "host-gcc": "GCC", "python": "Python", "cuda": "CUDA", "cudnn": "cuDNN"}


@dataclass(frozen=True)
class Case:
    patient: Patient
    practice: Practice
    release: str | None
    failed: Target | None = None
    """What tf-revive itself was building, which is no use to offer again."""

    @cached_property
    def offered(self) -> Offer:
        return self.offered_for("cuda" if self.patient.main_card else "cpu")

    def offered_for(self, backend: str) -> Offer:
        found = offer(self.patient, self.practice, self.release, backend)
        return only(found, lambda route: not self.failed or route.target.tools != self.failed.tools)


def only(found: Offer, wanted: Callable[[Route], bool]) -> Offer:
    return Offer(list(filter(wanted, found.every)), list(filter(wanted, found.keeping)))


def quickest(case: Case, found: Offer) -> Iterator[str]:
    """The route to take, the other one where speed and the release conflict, and their needs."""
    if not (first := _best(found, case.release)):
        return
    keeps = first in found.keeping
    route = f"route that keeps TensorFlow {case.release}" if keeps else "route"
    yield f"For {_subject(case.patient)}, the quickest {route} is {_offered(first)}"
    yield from _driver_needs(first)
    named = [first]
    if _needs_avx(first) and not case.patient.knows_cpu:
        plain = _best(only(found, lambda route: not _needs_avx(route)), case.release)
        yield "That needs a CPU with AVX."
        if plain:
            named.append(plain)
            also_keeps = f", or to keep TensorFlow {case.release}" * (
                (plain in found.keeping) > keeps
            )
            yield f"Without AVX{also_keeps}, use {_offered(plain)}"
    if case.release and not found.keeping and not case.failed:
        yield f"No route has TensorFlow {case.release} for that machine."
    elif not keeps and found.keeping and found.keeping[0] not in named:
        yield f"To keep TensorFlow {case.release}, use {_offered(found.keeping[0])}"
    elif keeps and found.every and _is_slow(first) > _is_slow(found.every[0]):
        yield f"If another release will do, use {_offered(found.every[0])}"
    if not case.patient.profile.cards and not case.failed:
        yield f"The log names no card. If there is one, ask `{case.practice.program} doctor`."


def ready_install(case: Case) -> Iterator[str]:
    """For a TensorFlow that suits the machine and lacks something. Its release must not change."""
    found = only(case.offered, lambda route: route.is_ready)
    if case.patient.main_card and (found.keeping or not case.release):
        yield from quickest(case, Offer(found.keeping or found.every, found.keeping))


def suitable_tools(case: Case, uses_cuda: bool) -> Iterator[str]:
    """For a build whose tools do not suit one another."""
    if case.patient.profile.cards or case.failed:
        yield from _tools_for_machine(case)
        return
    backends = ["cuda"] if uses_cuda else ["cuda", "cpu"]
    builds = [build for backend in backends if (build := _source(case.offered_for(backend)))]
    for build in builds:
        cards = ",".join(build.target.capabilities)
        machine = f"a card of capability {cards}" if cards else "the CPU alone"
        yield f"For {machine}, {_with_tools(build)}"
    if builds:
        yield f"`{case.practice.program} doctor` names the quickest route for your own machine."


def _tools_for_machine(case: Case) -> Iterator[str]:
    if not (build := _source(case.offered)):
        yield from quickest(case, case.offered)
        return
    yield f"For {_subject(case.patient)}, {_with_tools(build)}"
    if quick := _best(only(case.offered, lambda route: not _is_slow(route)), case.release):
        yield f"The quickest route needs no such build. It is {_offered(quick)}"
        yield from ["That needs a CPU with AVX."] * (_needs_avx(quick) > case.patient.knows_cpu)


def _source(found: Offer) -> Route | None:
    return next(filter(_is_slow, found.keeping), None)


def _best(found: Offer, release: str | None) -> Route | None:
    """Hours of building are not advised just to keep a release, unless its code needs that."""
    kept, fastest = next(iter(found.keeping), None), next(iter(found.every), None)
    if not (kept and fastest and release):
        return kept or fastest
    is_quicker = _is_slow(kept) > _is_slow(fastest)
    return fastest if is_quicker and same_interface(fastest.target, release) else kept


def _is_slow(route: Route) -> bool:
    return route.kind == "source"


def _needs_avx(route: Route) -> bool:
    return route.kind in ("official", "retarget")


def _offered(route: Route) -> str:
    way = _WAYS[route.kind].format(route.target.tools["tensorflow"].version)
    return f"{way}{' and is experimental' * _is_experimental(route)}: {_quoted(route.command)}."


def _with_tools(route: Route) -> str:
    tools = route.target.tools
    *most, last = (f"{name} {tools[key].version}" for key, name in _TOOLS.items() if key in tools)
    return (
        f"{_quoted(route.command)} builds TensorFlow {tools['tensorflow'].version} with the tools"
        f" that suit it: {', '.join(most)} and {last}."
        f"{' That build is experimental.' * _is_experimental(route)}"
    )


def _is_experimental(route: Route) -> bool:
    return "experimental" in route.target.summary


def _quoted(command: Sequence[str]) -> str:
    return f"`{shlex.join(command)}`"


def _driver_needs(route: Route) -> Iterator[str]:
    for finding in route.findings:
        if finding.id.startswith("runner-driver"):
            yield f"{finding.cause} {finding.cure}"


def _subject(patient: Patient) -> str:
    cpu = "a CPU without AVX" if patient.lacks_avx else "a CPU with AVX"
    if not (card := patient.main_card):
        return f"{cpu}, used alone" if patient.knows_cpu else "the CPU alone"
    return f"{card_text(card)} beside {cpu}" if patient.knows_cpu else card_text(card)


def card_text(card: Card) -> str:
    if card.name == UNNAMED_CARD:
        return f"a card of capability {card.capability}"
    return f"the {card.name} (capability {card.capability})"
