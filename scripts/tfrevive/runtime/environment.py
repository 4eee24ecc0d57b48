"""A virtualenv with the wheel in it. `smoke`, `build` and `install` all make theirs here."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfrevive.core.cache import in_use
from tfrevive.core.console import say, step
from tfrevive.core.elf_writer import tiny_library
from tfrevive.core.files import fingerprint, locked
from tfrevive.core.folders import Cache
from tfrevive.core.process import Argv, run
from tfrevive.core.scratch import scratch
from tfrevive.machine.detect import this_machine
from tfrevive.runtime.cxx_library import prefer_pinned_libstdcxx
from tfrevive.runtime.driver import DRIVER
from tfrevive.runtime.hidden_cards import prepare_for_cards
from tfrevive.runtime.needs import (
    DISTRIBUTIONS,
    comes_with_python,
    gpu_requirements_for,
    python_for,
    requirements_for,
    wheel_name,
)
from tfrevive.runtime.old_cpu import suit_old_cpu
from tfrevive.runtime.start_up import add_at_start_up
from tfrevive.runtime.virtualenv import make_virtualenv, pip, venv_variables, write_launcher
from tfrevive.toolchain.mirror_list import listed_in
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.installed import package_folders
from tfrevive.wheel.subject import Subject

SHARED_PACKAGES = "tf-revive-tensorflow.pth"
_SCRIPTS = ("tensorboard", "saved_model_cli", "tflite_convert")
_PTXAS = "lib/python*/site-packages/nvidia/cuda_nvcc/bin/ptxas"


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

    @property
    def package_folders(self) -> list[Path]:
        """In the order in which Python searches them."""
        return [
            it for home in dict.fromkeys([self.venv, self.home]) for it in package_folders(home)
        ]

    @property
    def home(self) -> Path:
        """The prefix that TensorFlow itself is in."""
        shared = comes_with_python(self.subject)
        return python_for(self.subject).folder(self.tools) if shared else self.venv

    @property
    def driver_link(self) -> Path:
        """The folder in which the name libcuda.so is found."""
        return self.venv / "lib/tf-revive"

    @property
    def library_path(self) -> str:
        folders = self.subject.library_folders
        with_cuda = folders and not self.subject.contents.sycl
        return ":".join(map(str, [*folders, self.driver_link] if with_cuda else folders))

    def variables(self) -> dict[str, str]:
        return venv_variables(self.venv)


def fill(
    environment: Environment, cache: Cache, sources: Sources, extra: Sequence[str] = ()
) -> None:
    subject, python = environment.subject, python_for(environment.subject)
    provide([python], cache, sources, into=environment.tools)
    with step(f"Installing TensorFlow in a virtualenv of {python}"):
        if not environment.venv.exists():
            make_virtualenv(python, environment.tools, environment.venv, environment.log)
        # TensorFlow looks for ptxas beside its own folder.
        wanted: list[str | Path] = [*_obtainable(gpu_requirements_for(subject), sources)]
        with scratch(environment.folder / "wheel") as folder:
            if comes_with_python(subject):
                _share_packages(environment)
                _share_scripts(environment)
            else:
                _remove_tensorflow(environment)
                wanted += [link_wheel(subject, folder), *requirements_for(subject), *extra]
            if wanted:
                pip(
                    environment.home, "install", ["--no-compile", *wanted], sources, environment.log
                )
        _link_ptxas(environment)
        machine, packages = this_machine(), environment.package_folders[0]
        _link_driver(environment.driver_link)
        prepare_for_cards(packages)
        suit_old_cpu(subject, packages, machine)
        if not python.own_path:
            prefer_pinned_libstdcxx(python.folder(environment.tools), packages, machine)


def link_wheel(subject: Subject, folder: Path) -> Path:
    """A link under the wheel's proper name, since pip refuses one that has been renamed."""
    (link := folder / wheel_name(subject).file).symlink_to(subject.contents.path)
    return link


def _obtainable(requirements: Sequence[str], sources: Sources) -> Iterator[str]:
    """A mirror that an earlier release filled has no ptxas, and is still good for the rest."""
    listed = listed_in(sources.folder) if sources.folder else {}
    for text in requirements:
        start = re.split(r"[^\w-]", text)[0].replace("-", "_")
        if not sources.offline or any(name.startswith(f"{start}-") for name in listed):
            yield text
        else:
            say(f"    warning: {text} is not at hand, and Keras needs it to train on a card.")
            say("    Run `fetch` again to add it to the mirror, or install it later with pip.")


def _share_packages(environment: Environment) -> None:
    """Unlike --system-site-packages, this does not let in what is in the user's ~/.local."""
    own, shared = environment.package_folders
    add_at_start_up(own / SHARED_PACKAGES, str(shared))


def _share_scripts(environment: Environment) -> None:
    """Run by their own Python, they would not see the virtualenv's packages."""
    for name in _SCRIPTS:
        shared, own = environment.home / "bin" / name, environment.venv / "bin" / name
        if shared.exists() and not os.path.lexists(own):
            write_launcher(own, [str(shared)])


def _link_ptxas(environment: Environment) -> None:
    """XLA takes any ptxas on the PATH before its own, and a newer one knows no old card."""
    link = environment.venv / "bin/ptxas"
    if (ptxas := min(environment.home.glob(_PTXAS), default=None)) and not os.path.lexists(link):
        inside = ptxas.is_relative_to(environment.venv)
        link.symlink_to(os.path.relpath(ptxas, link.parent) if inside else ptxas)


def _link_driver(folder: Path) -> None:
    """cuDNN 8 opens the driver as libcuda.so, a name that many systems lack.

    A symbolic link would need the driver's path, which can change or not exist yet. So the name is
    given to an empty library that depends on the driver.
    """
    folder.mkdir(exist_ok=True)
    if not (file := folder / "libcuda.so").exists():
        file.write_bytes(tiny_library(needs=[DRIVER]))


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
