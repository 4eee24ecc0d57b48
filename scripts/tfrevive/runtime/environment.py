"""A virtualenv with the wheel in it. `smoke`, `build` and `install` all make theirs here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfrevive.core.console import step
from tfrevive.core.files import fingerprint, locked, scratch
from tfrevive.core.folders import Cache
from tfrevive.core.process import Argv
from tfrevive.runtime.needs import python_for, requirements_for, wheel_name
from tfrevive.runtime.virtualenv import make_virtualenv, pip, venv_variables
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.subject import Subject


@dataclass(frozen=True)
class Environment:
    subject: Subject
    folder: Path
    tools: Path
    """Where its Python and its CUDA libraries are installed."""
    log: Path

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def python(self) -> Path:
        return self.venv / "bin/python"

    def variables(self) -> dict[str, str]:
        return venv_variables(self.venv)


def fill(
    environment: Environment, cache: Cache, sources: Sources, extra: Sequence[str] = ()
) -> None:
    subject = environment.subject
    python = python_for(subject)
    provide([python], cache, sources, into=environment.tools)
    with step(f"Installing the wheel in a virtualenv of {python}"):
        make_virtualenv(python, environment.tools, environment.venv, environment.log)
        with scratch(environment.folder / "wheel") as folder:
            # pip refuses a wheel that has been renamed.
            wheel = folder / wheel_name(subject).file
            wheel.symlink_to(subject.contents.path)
            wanted: Argv = ["--no-compile", wheel, *requirements_for(subject), *extra]
            pip(environment.venv, "install", wanted, sources, environment.log)


@contextmanager
def temporary_environment(
    subject: Subject, cache: Cache, sources: Sources, log: Path
) -> Iterator[Environment]:
    folder = cache.work / f"smoke-{fingerprint(subject.contents.path)}"
    cache.create()
    with locked(folder), scratch(folder):
        environment = Environment(subject, folder, cache.tools, log)
        fill(environment, cache, sources)
        yield environment
