"""The one ranking of routes, which `doctor`, `install`, `bundle` and `explain` all follow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.specifiers import SpecifierSet

from tfrevive.core.errors import BadInput, Finding, errors_in, suggest
from tfrevive.machine.cards import capability_of, within_reach
from tfrevive.machine.described import Machine
from tfrevive.machine.march import flag_name, has_flag
from tfrevive.machine.profile import Profile
from tfrevive.plan.plan import Plan
from tfrevive.plan.profile_rules import check_driver, check_needs, check_platform
from tfrevive.routes.built import BuiltRoute
from tfrevive.routes.kinds import class_of
from tfrevive.routes.model import Context, Needs, Route

# Each costs gigabytes and minutes, and a card that is faulty itself fails them all.
MOST_QUICK_TRIES = 3


@dataclass(frozen=True)
class Request:
    machine: Machine
    """Where TensorFlow will run."""
    releases: SpecifierSet = field(default_factory=SpecifierSet)
    host: Profile | None = None
    """Where the environment is made and checked, which can be another machine."""
    backend: str | None = None
    """In place of the machine's own, for a log that shows CUDA and names no card."""


@dataclass(frozen=True)
class Ranking:
    machine: Machine
    context: Context
    considered: Sequence[Route]
    """With their findings, in the order that they would have if none had any."""

    @cached_property
    def on_gpu(self) -> list[Route]:
        fitting = (route for route in self._allowed if route.uses_gpu)
        # A newer driver is less trouble than a build, but no change at all is less still.
        return sorted(
            fitting, key=lambda route: (route.tier, route.is_quick and any(route.driver_faults))
        )

    @cached_property
    def on_cpu(self) -> list[Route]:
        return [route for route in self._allowed if not route.uses_gpu]

    @cached_property
    def fitting(self) -> list[Route]:
        """Quickest first. A GPU comes before the CPU, unless it needs files that nobody has."""
        if self.machine.unclear_card:
            return []
        if self.on_gpu and not self.on_gpu[0].is_at_hand:
            return [*(route for route in self.on_cpu if route.is_quick), *self.on_gpu]
        return self.on_gpu or self.on_cpu

    @property
    def refused(self) -> list[Route]:
        return [route for route in self.considered if errors_in(route.findings)]

    @property
    def official(self) -> Route | None:
        """The first official wheel: for the GPU, if any route can use that."""
        return next(
            (route for route in self.on_gpu or self.on_cpu if route.kind == "official"), None
        )

    @property
    def source_build(self) -> BuiltRoute[Plan] | None:
        """The same, of the routes that take hours."""
        slow = (route for route in self.on_gpu or self.on_cpu if not route.is_quick)
        return next((route for route in slow if isinstance(route, BuiltRoute)), None)

    def called(self, name: str, present: str | None = None) -> Route:
        """A kind stands for its first route, or for the one that is `present`. So does `cpu`."""
        offered = [*self.fitting, *self.on_cpu]
        found = [route for route in offered if route.name == name]
        found = found or [route for route in offered if name in (route.kind, route.target.backend)]
        if found:
            return min(found, key=lambda route: route.name != present)
        names, catalog = {route.name for route in offered}, self.context.catalog
        refused = (route for route in self.refused if name in (route.name, route.kind))
        why = next((f" {errors_in(route.findings)[0].cause}" for route in refused), "")
        cure = f"Choose from: {', '.join(sorted(names))}."
        if why or name in catalog.ready or name in catalog.targets:
            cause = f"{name} does not fit that machine.{why}"
        else:
            cause, cure = f"There is no route '{name}'.", suggest(name, names)
        raise BadInput(cause, cure if names else "`invoke doctor`, with the same flags, says why.")

    def after(self, failed: Route) -> list[Route]:
        """What to try if that route fails on the card: quick ones, then a build, then the CPU."""
        if not failed.uses_gpu:
            return []
        names, major = [route.name for route in self.on_gpu], failed.tensorflow.partition(".")[0]
        # Code for TensorFlow 2 is better off on the CPU than with TensorFlow 1.
        later = [
            route
            for route in self.on_gpu[names.index(failed.name) + 1 :]
            if route.tensorflow.startswith(f"{major}.") and not route.driver_faults
        ]
        quick = [route for route in later if route.is_quick][: MOST_QUICK_TRIES - 1]
        slow = [route for route in later if failed.is_quick and not route.is_quick][:1]
        return [*quick, *slow, *[route for route in self.on_cpu if route.is_quick][:1]]

    def passed_over(self, taken: Route) -> dict[str, list[str]]:
        """By reason, the routes for the same device that would otherwise have come before it."""
        names = defaultdict(list)
        for route in self.considered:
            if route.name == taken.name:
                break
            if route.target.backend == taken.target.backend:
                faults = errors_in(route.findings) or route.driver_faults
                names[faults[0].cause if faults else "Another was asked for."].append(route.name)
        return names

    @property
    def _allowed(self) -> Iterator[Route]:
        return (route for route in self.considered if not errors_in(route.findings))


def rank(request: Request, context: Context) -> Ranking:
    machine, releases, catalog = request.machine, request.releases, context.catalog
    backends, routes = ("cpu", request.backend or machine.backend), []
    for name in dict.fromkeys([*catalog.ready, *catalog.targets]):
        route = class_of(catalog, name).offer(context, machine, name, releases)
        if route and route.target.backend in backends and _has_release(route, releases):
            findings = [*_unmet(route, request), *route.check()]
            routes.append(replace(route, findings=list(dict.fromkeys(findings))))
    return Ranking(machine, context, sorted(routes, key=_preference))


def _preference(route: Route) -> tuple[float, ...]:
    """An entry's own release is the one that has been tried.

    Another is best given to the entry with the plainest name, which names no release itself. The
    catalogue's order settles the rest.
    """
    changed = bool(route.settings)
    return route.tier, changed, -route.made_for, len(route.name) * changed


def _has_release(route: Route, releases: SpecifierSet) -> bool:
    number = route.target.tools["tensorflow"].number
    return not releases or (number is not None and number in releases)


def _unmet(route: Route, request: Request) -> Iterator[Finding]:
    machine, needs, target = request.machine, route.needs, route.target
    yield from check_platform(target, machine.profile)
    number = machine.main_card and capability_of(machine.main_card)
    if needs.capabilities is not None and not (number and number in needs.capabilities):
        cause = f"TensorFlow or its CUDA libraries have no code for capability {number}."
        yield Finding("no-code-for-card", "error", cause)
    for place in (machine, *([Machine("machine", request.host)] if request.host else [])):
        yield from cannot_start(needs, place)
    if needs.driver:
        cards = within_reach(machine.profile).nvidia_cards
        served = [card for card in cards if capability_of(card) in target.capabilities]
        yield from check_driver(*needs.driver, served, machine.profile.driver)


def cannot_start(needs: Needs, machine: Machine) -> Iterator[Finding]:
    """What a description leaves unsaid is taken to fit."""
    flag, flags = needs.cpu_flag, machine.profile.cpu_flags
    # A virtual machine can list AVX2 and hide AVX, so that one is never inferred.
    if flag and (machine.lacks_avx if flag == "avx" else flags and not has_flag(flag, flags)):
        yield Finding(f"needs-{flag}", "error", f"The CPU has no {flag_name(flag)}.")
    if machine.source != "name" or machine.profile.glibc:
        yield from check_needs(machine.profile, needs.glibc, None)
