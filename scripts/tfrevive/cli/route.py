"""Chooses a route for `install` or `bundle`, explains it, and makes its wheel if it has none."""

import textwrap
from dataclasses import replace

from tfrevive.cli.doctor import practice_of
from tfrevive.cli.doctor_text import cost_text, machine_text, route_text
from tfrevive.cli.options import Options
from tfrevive.core.console import confirmed, say
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache, user_path
from tfrevive.doctor.advice import advise
from tfrevive.doctor.routes import Route
from tfrevive.doctor.taking import reasons, take_route
from tfrevive.machine.described import Patient
from tfrevive.machine.profile import Profile
from tfrevive.package.distribution import Distribution
from tfrevive.package.reading import read_contents


def asks_for_route(options: Options) -> bool:
    asking = [flag for flag in ("gpu", "cpu", "route") if getattr(options, flag) is not None]
    if options.wheel and asking:
        cure = "Give one. To judge the wheel for a card, use --set capabilities=3.5 or --profile."
        raise BadInput(f"--wheel and --{asking[0]} each choose the TensorFlow.", cure)
    return bool(asking)


def chosen_route(
    options: Options, patient: Patient, host: Profile, present: str | None = None
) -> Route:
    """`host` is where the environment will be, and `present` is the route that it has now."""
    if options.target is not None:
        cure = f"To install what that target builds, write --route {options.target}"
        raise BadInput("--target judges a wheel, and no wheel is being installed.", cure)
    practice = practice_of(options)
    advice = advise(patient, practice)
    # Whoever brings ComputeCpp wants the route that needs it.
    for_sycl = any(text.strip().startswith("computecpp") for text in options.set or ())
    name = options.route or ("sycl" if for_sycl else None)
    route = take_route(patient, advice, practice, name, host, present)
    if route.is_ready:
        refuse_settings(options, route.name)
    why = (
        f"    {line}" for line in reasons(route, patient, advice, replace(practice, builder=host))
    )
    say("\n".join(["The machine", *machine_text(patient), "The route", route_text(route), *why]))
    # A build reports on its own plan.
    general = [it for it in advice.findings if it.severity != "info" and not advice.estimate]
    errors = [it for it in advice.findings if it.id in ("card-too-old", "no-target", "wsl-kepler")]
    for finding in dict.fromkeys([*errors, *general, *route.findings]):
        say(textwrap.indent(str(finding), "  "))
    if route.estimate:
        say("\n".join(["The cost", *cost_text(route.estimate)]))
    return route


def refuse_settings(options: Options, ready_route: str) -> None:
    if options.set:
        cause = f"--set means nothing to {ready_route}, which is installed as it is."
        raise BadInput(cause, "Leave it out, or choose a route that builds, with --route.")


def build_options(options: Options, route: Route) -> Options:
    settings = [*route.target.overrides, *(options.set or ())]
    return replace(options, target=route.name, set=settings, wheel=None)


def built_subject(route: Route, options: Options) -> Distribution:
    # An installation from a ready build needs none of this.
    from tfrevive.cli.build import built

    if route.estimate and not options.yes:
        question = f"This builds TensorFlow from source, which takes {route.time}. Start?"
        if not confirmed(question):
            raise BadInput(
                "Nothing was built or installed.",
                "Add --yes to build without being asked. To train on the CPU meanwhile, which"
                " takes minutes, add --route cpu",
            )
    # A wheel under dist/ would become what a plain `smoke` takes.
    dist = user_path("dist")
    building = build_options(options, route)
    wheel = built(building, dist if (dist / route.name).is_dir() else Cache.default().wheels)
    assert wheel
    say(f"The wheel is {wheel}")
    target, contents = building.resolve(), read_contents(wheel)
    return Distribution(
        options.catalog, target, contents, options.run_profile, built_for=target.march
    )
