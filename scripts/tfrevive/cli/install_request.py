"""What `install` is asked for: its flags, and where they are silent, what the folder remembers."""

import os
import re
from dataclasses import replace
from pathlib import Path

from tfrevive.cli.doctor import patient_of
from tfrevive.cli.options import Options
from tfrevive.core.errors import BadInput
from tfrevive.core.files import fingerprint
from tfrevive.core.folders import user_path
from tfrevive.core.ownership import inventory
from tfrevive.core.secrets import scrubbed
from tfrevive.machine.described import Patient, named_patient, this_patient
from tfrevive.machine.profile import Profile
from tfrevive.machine.profile_file import profile_text, read_profile
from tfrevive.package.distribution import wheels_in
from tfrevive.plan.resolve import as_typed
from tfrevive.runtime.choice import RUNS_WITH, Choice, Request
from tfrevive.runtime.installation import MARKER


def names_tensorflow(options: Options) -> bool:
    return any(it is not None for it in (options.wheel, options.route, options.target))


def with_earlier_route(options: Options, earlier: Choice | None) -> Options:
    """A --set that changes the build asks for another TensorFlow, by the route that was taken."""
    given = as_typed(options.set or ())
    if not earlier or names_tensorflow(options) or given.keys() <= {*RUNS_WITH, "capabilities"}:
        return options
    if earlier.request.route and not earlier.ready:
        return replace(options, route=earlier.request.route)
    release = given.get("tensorflow", "")
    if re.fullmatch(r"[\d.]+", release) and not re.search(
        rf"-{re.escape(release)}\b", earlier.wheel
    ):
        cause = f"{options.into} has {earlier.wheel}, and no route is named to get {release} by."
        raise BadInput(cause, "Add --route, or name the wheel with --wheel.")
    return options


def describes_machine(options: Options) -> bool:
    return any(it is not None for it in (options.gpu, options.cpu, options.profile))


def request_of(options: Options, earlier: Request) -> Request:
    """A profile replaces all that was said of the machine; a card or a CPU, only that part."""
    request = earlier
    if options.profile is not None:
        text = profile_text(patient_of(options).profile)
        request = replace(request, gpu=None, cpu=None, profile=text)
    elif describes_machine(options):
        gpu, cpu = options.gpu or earlier.gpu, options.cpu or earlier.cpu
        request = replace(request, gpu=gpu, cpu=cpu, profile=None)
    if options.toolchains:
        request = replace(request, toolchains=str(user_path(options.toolchains)))
    elif request.toolchains and not os.path.exists(request.toolchains):
        request = replace(request, toolchains=None)
    if names_tensorflow(options):
        by_name = options.wheel_is_remote and "://" not in str(options.wheel)
        request = replace(request, route=None, release=options.wheel if by_name else None)
    if names_tensorflow(options) or options.set:
        request = replace(request, flags=_fingerprint(options))
    return request


def _fingerprint(options: Options) -> str:
    files = [] if options.wheel_is_remote or not options.wheel else [user_path(options.wheel)]
    if options.target and not options.wheel:
        files = wheels_in(user_path("dist"), options.target)[:1]
    named = [(file, inventory(file)) for file in files]
    return fingerprint(
        named or scrubbed(options.wheel), options.route, options.target, options.set or ()
    )


def patient_for(options: Options, request: Request, into: Path) -> Patient:
    if options.profile is not None:
        return patient_of(options)
    if request.profile:
        return Patient("profile", read_profile(into / MARKER, request.profile))
    return named_patient(request.gpu, request.cpu) if request.gpu or request.cpu else this_patient()


def as_machine(patient: Patient, here: Profile) -> Profile:
    """A name tells only the card and the CPU. The rest is this machine's."""
    if patient.source != "name":
        return patient.profile
    said = patient.profile
    return replace(here, cards=said.cards, cpu_flags=said.cpu_flags, driver=said.driver)
