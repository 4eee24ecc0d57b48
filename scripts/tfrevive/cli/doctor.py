"""The tasks that describe a machine and advise on it."""

import shlex
import sys
from pathlib import Path

from tfrevive.cli.doctor_text import report_json, report_text
from tfrevive.cli.options import Options
from tfrevive.core.console import say, show, show_json
from tfrevive.core.folders import user_path
from tfrevive.doctor.practice import Practice
from tfrevive.machine.described import Patient, as_argument
from tfrevive.workflows import doctor as workflows


def doctor(options: Options, gpu: str | None, as_json: bool) -> None:
    file, toolchains = _profile_file(options), _toolchains(options)
    patient, advice = workflows.doctor(
        options.catalog, file, gpu, _program(), toolchains, options.cpu
    )
    if as_json:
        show_json(report_json(patient, advice))
    else:
        show(report_text(patient, advice))


def patient_of(options: Options) -> Patient:
    return workflows.patient_from(_profile_file(options), options.gpu, options.cpu)


def practice_of(options: Options) -> Practice:
    return workflows.practice_here(options.catalog, _program(), _toolchains(options))


def profile(to: str | None, dry: bool = False) -> None:
    place = None if to == "-" or dry else user_path(to or workflows.DEFAULT_PROFILE)
    text, file = workflows.profile(place)
    if not file:
        show(text.rstrip())
        return
    show(str(file))
    command = shlex.join([_program(), "doctor", "--profile", as_argument(Path(file.name))])
    say(f"Copy it to the machine that will build, and run there: {command}")


def _profile_file(options: Options) -> Path | None:
    return None if options.profile is None else user_path(options.profile)


def _toolchains(options: Options) -> str | None:
    return str(user_path(options.toolchains)) if options.toolchains else None


def _program() -> str:
    """The name to print in commands: the one that the user just typed."""
    return "invoke" if {"invoke", "inv"} & set(Path(sys.argv[0]).parts[-2:]) else "tf-revive"
