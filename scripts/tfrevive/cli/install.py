"""The task that makes an environment."""

import shlex
from dataclasses import replace

from tfrevive.cli.fitness import first_route, fit_wheel, uses_card, why_unsuited
from tfrevive.cli.install_request import (
    as_machine,
    names_tensorflow,
    patient_for,
    request_of,
    with_earlier_route,
)
from tfrevive.cli.options import Options
from tfrevive.cli.route import asks_for_route, built_subject, chosen_route, refuse_settings
from tfrevive.cli.wheel import distribution_of
from tfrevive.core.console import say, show
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache, user_path
from tfrevive.doctor.routes import loads_on
from tfrevive.doctor.taking import completed
from tfrevive.machine.described import Patient
from tfrevive.machine.detect import this_machine
from tfrevive.machine.profile import Profile
from tfrevive.package.audit import running_findings
from tfrevive.package.distribution import Distribution, wheels_in
from tfrevive.package.libraries import libraries_for
from tfrevive.runtime.additions import read_additions
from tfrevive.runtime.choice import Choice, Request
from tfrevive.runtime.environment import DEMO_DISTRIBUTION, python_for, requirements_for
from tfrevive.runtime.installation import LOG, check_destination, remembered
from tfrevive.runtime.ready import ready_subject
from tfrevive.smoke.card_trial import card_notes
from tfrevive.smoke.real_card import NAME, VIRTUAL_NAME
from tfrevive.smoke.report import require_clear
from tfrevive.workflows import install as workflows
from tfrevive.workflows.install import Installed, InstallOptions
from tfrevive.workflows.keeping import kept_ready_route, kept_wheel


def install(options: Options) -> None:
    if not options.into:
        raise BadInput("There is no folder to install into.", "Name a new one: --into ~/tensorflow")
    check_destination(into := user_path(options.into).resolve())
    packages = read_additions(options.with_ or ())
    earlier = remembered(into, options.catalog, needed=not names_tensorflow(options))
    options = with_earlier_route(options, earlier)
    named, by_route = names_tensorflow(options), asks_for_route(options)
    request = request_of(options, earlier.request if earlier else Request())
    if request.toolchains and not options.toolchains:
        options = replace(options, toolchains=request.toolchains)
    order = InstallOptions(
        into, Cache.default(), options.sources, options.kernel, packages, request, named
    )
    repeated = earlier and _is_repeated(options, request, earlier)
    if earlier and repeated and (done := workflows.unchanged(earlier, order)):
        return report(done)
    if options.dry and options.wheel_is_remote:
        return show(f"Would download {options.wheel} and install it in {into}")
    here = this_machine()
    patient = completed(patient_for(options, request, into), here)
    if earlier and not named:
        done = _keeping(options, order, patient, here, earlier)
    elif not by_route and (distribution := _wheel_of(options, patient, here)):
        done = _from_wheel(distribution, options, order)
    else:
        done = _by_route(options, order, patient, here, earlier)
    return report(done) if done else None


def report(done: Installed) -> None:
    show("\n".join(map(str, done.checks)))
    if done.kernel:
        show(f"Jupyter now has the kernel {done.kernel.name}")
    for note in card_notes(done.card_report, done.hidden):
        show(note)
    use = f". {shlex.quote(str(done.activate))}"
    require_clear(
        done.checks,
        f"It is installed (use it with  {use}), but failed",
        done.activate.with_name(LOG),
    )
    on_cards = {check.status for check in done.checks if check.name in (NAME, VIRTUAL_NAME)}
    if on_cards == {"not run"}:
        show("It has run only on the CPU here. The line `not run` above says why.")
    show(f"Ready. To use it:  {use}")


def _is_repeated(options: Options, request: Request, earlier: Choice) -> bool:
    """Only a build can tell whether a source tree has changed, and only a download an address."""
    route = earlier.request.route
    builds = options.route and route in options.catalog.targets and not _retargets(options, route)
    unsure = "://" in (options.wheel or "") and "#sha256=" not in (options.wheel or "")
    return (
        not (options.dry or builds or unsure) and replace(request, route=route) == earlier.request
    )


def _retargets(options: Options, route: str | None) -> bool:
    return replace(options, target=route).retargets


def _keeping(
    options: Options, order: InstallOptions, patient: Patient, here: Profile, earlier: Choice
) -> Installed | None:
    name = earlier.request.route or earlier.wheel
    if earlier.ready and earlier.request.route == earlier.ready:
        refuse_settings(options, name)
    if options.dry and not earlier.is_conda and not earlier.is_whole_in(order.into):
        show(f"Would repair {name} in {order.into}")
        return None
    if earlier.ready and earlier.request.route:
        distribution = kept_ready_route(earlier, options.catalog, patient, order)
        assert distribution.ready
        starts = all(loads_on(distribution.ready, it) for it in (patient, Patient("machine", here)))
    else:
        machine = as_machine(patient, here)
        distribution = kept_wheel(earlier, options.catalog, options.set or (), machine, order)
        starts = not [
            fault for it in (machine, here) for fault in running_findings(distribution, it)
        ]
    idle_card = (patient.main_card or patient.profile.spir_gpus) and not uses_card(
        distribution, patient
    )
    route = first_route(options, patient) if idle_card or not starts else None
    cure = f"To change it, add --route {route.name}" if route else "`doctor` says more."
    if not starts:
        raise BadInput(f"{order.into} has {name}, which cannot run on that CPU and system.", cure)
    if route and route.target.backend != "cpu":
        cause = f"{order.into} has {name}, which cannot use the machine's card."
        # Whoever has just described a card wants it used.
        if order.request.machine != earlier.request.machine:
            raise BadInput(cause, cure)
        say(f"{cause} {cure}")
    if options.dry:
        show(f"Would keep {name} in {', with '.join([str(order.into), *order.packages])}")
        return None
    say(f"Keeping {name}. --route or --wheel changes it.")
    return workflows.install(distribution, order, smoke=earlier.request.route is not None)


def _wheel_of(options: Options, patient: Patient, here: Profile) -> Distribution | None:
    """The one that a flag names, or else the newest under dist/ that suits the machine."""
    machine = as_machine(patient, here)
    if names_tensorflow(options):
        return fit_wheel(
            distribution_of(options, lambda: machine), options, patient, [machine, here]
        )
    built = wheels_in(user_path("dist"), None)
    for file in (it for it in built if not it.name.startswith(f"{DEMO_DISTRIBUTION}-")):
        try:
            distribution = distribution_of(replace(options, wheel=str(file)), lambda: machine)
            reason = why_unsuited(distribution, patient, [machine, here])
        except BadInput as error:
            reason = error.cause
        if not reason:
            say(f"Installing {file}, the newest wheel that suits. --route takes another way.")
            return distribution
        say(f"Not {file}: {reason}")
    return None


def _from_wheel(
    distribution: Distribution, options: Options, order: InstallOptions
) -> Installed | None:
    if options.dry:
        parts = [
            python_for(distribution),
            *libraries_for(distribution),
            *requirements_for(distribution),
        ]
        listed = ", ".join(map(str, [*parts, *order.packages]))
        show(f"Would install {distribution.contents.path} in {order.into} with {listed}")
        return None
    return workflows.install(distribution, order)


def _by_route(
    options: Options, order: InstallOptions, patient: Patient, here: Profile, earlier: Choice | None
) -> Installed | None:
    route = chosen_route(options, patient, here, earlier.request.route if earlier else None)
    # This machine's own driver is judged by what it answers, and a wheel can be built for later.
    for finding in route.findings if route.is_ready and patient.source != "machine" else ():
        if finding.id in ("runner-driver", "runner-driver-too-new"):
            cure = f"{finding.cure} Then describe the machine again. Or add --route cpu"
            raise BadInput(f"{route.name} could not use that machine's card. {finding.cause}", cure)
    if options.dry:
        show(f"Would install {route.name} in {order.into}")
        return None
    if route.is_ready:
        distribution = ready_subject(options.catalog, route.target, order.cache.downloads)
    else:
        distribution = built_subject(route, options)
    order = replace(order, request=replace(order.request, route=route.name))
    return workflows.install(distribution, order, smoke=True)
