"""A virtualenv with the wheel in it. `smoke`, `build` and `install` all make theirs here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfrevive.core.cache import in_use
from tfrevive.core.console import step
from tfrevive.core.files import fingerprint, locked
from tfrevive.core.folders import Cache
from tfrevive.core.process import Argv, run
from tfrevive.core.scratch import scratch
from tfrevive.runtime.needs import DISTRIBUTIONS, python_for, requirements_for, wheel_name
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
    python = python_for(environment.subject)
    provide([python], cache, sources, into=environment.tools)
    with step(f"Installing the wheel in a virtualenv of {python}"):
        if not environment.venv.exists():
            make_virtualenv(python, environment.tools, environment.venv, environment.log)
        _remove_tensorflow(environment)
        with scratch(environment.folder / "wheel") as folder:
            # pip refuses a wheel that has been renamed.
            wheel = folder / wheel_name(environment.subject).file
            wheel.symlink_to(environment.subject.contents.path)
            wanted: Argv = ["--no-compile", wheel, *requirements_for(environment.subject), *extra]
            pip(environment.venv, "install", wanted, sources, environment.log)


def _remove_tensorflow(environment: Environment) -> None:
    """pip would keep another build of the same version, and mix the files of two names."""
    names = {*DISTRIBUTIONS, wheel_name(environment.subject).distribution}
    folders = environment.venv.glob("lib/python*/site-packages/*.dist-info")
    if present := names & {folder.name.partition("-")[0] for folder in folders}:
        argv: Argv = [environment.python, "-m", "pip", "uninstall", "--yes", *sorted(present)]
        result = run(argv, env=environment.variables(), cwd=environment.venv, log=environment.log)
        result.check("Removing the earlier TensorFlow", "Give --into a new folder.")


@contextmanager
def temporary_environment(
    subject: Subject, cache: Cache, sources: Sources, log: Path
) -> Iterator[Environment]:
    folder = cache.work / f"smoke-{fingerprint(subject.contents.path)}"
    with in_use(cache), locked(folder), scratch(folder) as empty:
        environment = Environment(subject, empty, cache.tools, log)
        fill(environment, cache, sources)
        yield environment
