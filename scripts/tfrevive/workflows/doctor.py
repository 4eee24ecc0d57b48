"""The tasks that describe a machine and advise on it."""

from pathlib import Path

from tfrevive.catalog.model import Catalog
from tfrevive.core.console import say
from tfrevive.core.errors import BadInput
from tfrevive.core.files import write_atomically
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import set_aside
from tfrevive.doctor.advice import Advice, advise
from tfrevive.doctor.practice import Practice
from tfrevive.machine.described import Patient, named_patient, profiled_patient, this_patient
from tfrevive.machine.detect import this_machine
from tfrevive.machine.examine import examine
from tfrevive.machine.profile_file import profile_text, read_profile

DEFAULT_PROFILE = "tf-revive-profile.toml"


def doctor(
    catalog: Catalog,
    file: Path | None,
    gpu: str | None,
    program: str,
    toolchains: str | None,
    cpu: str | None = None,
) -> tuple[Patient, Advice]:
    patient = patient_from(file, gpu, cpu)
    return patient, advise(patient, practice_here(catalog, program, toolchains))


def patient_from(file: Path | None, gpu: str | None, cpu: str | None) -> Patient:
    if gpu is None and cpu is None:
        return profiled_patient(file) if file else this_patient()
    if file:
        raise BadInput(
            f"--{'cpu' if gpu is None else 'gpu'} and --profile each describe the machine.",
            "Give one. To try another card or CPU in that machine, edit the profile.",
        )
    return named_patient(gpu, cpu)


def practice_here(catalog: Catalog, program: str, toolchains: str | None) -> Practice:
    """`program` and `toolchains` are repeated in the commands that it advises."""
    return Practice(
        catalog=catalog,
        builder=this_machine(),
        cache=Cache.default(),
        program=program,
        toolchains=toolchains,
    )


def profile(place: Path | None) -> tuple[str, Path | None]:
    """Returns the text, and the file that it was written to if a file or folder was given."""
    file = _destination(place) if place else None
    machine, findings = examine()
    for finding in findings:
        say(str(finding))
    text = profile_text(machine)
    if file:
        _write(file, text)
    return text, file


def _write(file: Path, text: str) -> None:
    try:
        # People edit profiles, and a file that travels alone cannot show whether it was edited.
        if file.exists() and file.read_bytes() not in (b"", text.encode()):
            say(f"The earlier profile is kept as {set_aside(file)}")
        write_atomically(file, text.encode())
    except OSError as error:
        cure = "Name a file in a folder that you can write, with --to FILE."
        raise BadInput(f"Cannot write {file}: {error.strerror}.", cure) from error


def _destination(file: Path) -> Path:
    if file.is_dir():
        file /= DEFAULT_PROFILE
    if file.exists() and not _replaceable(file):
        cure = "Remove it, or name another with --to FILE. --to - prints the profile."
        raise BadInput(f"{file} exists and is not a profile, so it is left alone.", cure)
    return file


def _replaceable(file: Path) -> bool:
    try:
        return file.is_file() and (file.stat().st_size == 0 or bool(read_profile(file)))
    except BadInput:
        return False
