"""The task that makes an environment."""

import shlex

from tfrevive.cli.doctor import patient_of
from tfrevive.cli.options import Options
from tfrevive.cli.route import asks_for_route, build_options, built_subject, chosen_route
from tfrevive.cli.wheel import subject_of, warn_of_faults
from tfrevive.core.console import say, show
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache, user_path
from tfrevive.doctor.taking import completed
from tfrevive.machine.detect import this_machine
from tfrevive.runtime.additions import read_additions
from tfrevive.runtime.installation import LOG, check_destination
from tfrevive.runtime.needs import python_for, requirements_for
from tfrevive.smoke.card_report import card_notes
from tfrevive.smoke.report import require_clear
from tfrevive.wheel.libraries import libraries_for
from tfrevive.workflows import install as workflows
from tfrevive.workflows.install import Installed, Order


def install(options: Options) -> None:
    order = _order_of(options)
    has_wheel = (
        options.wheel or options.target is not None or any(user_path("dist").glob("*/*.whl"))
    )
    install_it = _by_route if asks_for_route(options) or not has_wheel else _from_wheel
    if done := install_it(options, order):
        report(done)


def _order_of(options: Options) -> Order:
    if not options.into:
        raise BadInput("There is no folder to install into.", "Name a new one: --into ~/tensorflow")
    check_destination(folder := user_path(options.into).resolve())
    packages = read_additions(options.with_ or ())
    return Order(folder, Cache.default(), options.sources, options.kernel, packages)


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
    show(f"Ready. To use it:  {use}")


def _from_wheel(options: Options, order: Order) -> Installed | None:
    if options.dry and options.wheel_is_remote:
        show(f"Would download {options.wheel} and install it in {order.into}")
        return None
    subject = subject_of(options)
    if not options.wheel:
        say(f"Installing {subject.contents.path}, the newest wheel. --route takes another way.")
    warn_of_faults(subject, "installed")
    if options.dry:
        parts = [python_for(subject), *libraries_for(subject), *requirements_for(subject)]
        listed = ", ".join(map(str, [*parts, *order.packages]))
        show(f"Would install {subject.contents.path} in {order.into} with {listed}")
        return None
    return workflows.install(subject, order)


def _by_route(options: Options, order: Order) -> Installed | None:
    machine = this_machine()
    route = chosen_route(options, completed(patient_of(options), machine), machine)
    if options.dry:
        show(f"Would install {route.name} in {order.into}")
        return None
    if route.is_ready:
        done = workflows.unchanged(route.target, order)
        return done or workflows.install_ready(options.catalog, route.target, order)
    # Only a build can tell whether a source tree has changed.
    target = build_options(options, route).resolve()
    if route.kind == "retarget" and (done := workflows.unchanged(target, order)):
        return done
    return workflows.install(built_subject(route, options), order, smoke=True)
