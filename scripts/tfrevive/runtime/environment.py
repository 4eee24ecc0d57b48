"""A virtualenv with TensorFlow in it: the Python and the pins that it needs, and its parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfrevive.catalog.model import CONDA_TENSORFLOW, Catalog, Tool
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.plan.tool_choice import find_tool
from tfrevive.runtime.distributions import OWN_FOLDER
from tfrevive.runtime.virtualenv import venv_variables
from tfrevive.wheel.contents import WheelName
from tfrevive.wheel.reading import TENSORFLOWS, package_folders
from tfrevive.wheel.subject import Subject

SHARED_PACKAGES = "tf-revive-tensorflow.pth"

DEMO_DISTRIBUTION = "tfrevive_demo"
DISTRIBUTIONS = (*TENSORFLOWS, DEMO_DISTRIBUTION)


@dataclass(frozen=True)
class Environment:
    subject: Subject
    folder: Path
    tools: Path
    """Where its Python and its CUDA libraries are installed."""
    log: Path
    is_temporary: bool = False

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
        return self.venv / OWN_FOLDER

    @property
    def library_path(self) -> str:
        folders = self.subject.library_folders
        with_cuda = folders and not self.subject.contents.sycl
        return ":".join(map(str, [*folders, self.driver_link] if with_cuda else folders))

    def variables(self) -> dict[str, str]:
        return venv_variables(self.venv)


def wheel_name(subject: Subject) -> WheelName:
    if not subject.contents.wheel:
        cause = f"{subject.contents.path} is a library, not a wheel."
        raise BadInput(cause, "Give a .whl file. Only `audit` takes a library.")
    return subject.contents.wheel


def is_demo(subject: Subject) -> bool:
    return wheel_name(subject).distribution == DEMO_DISTRIBUTION


def comes_with_python(subject: Subject) -> bool:
    """Whether TensorFlow is among the packages of its Python, as with conda-forge's builds."""
    return subject.target.tools["python"].kind == CONDA_TENSORFLOW


def python_for(subject: Subject) -> Tool:
    """The target's Python, unless the wheel is for another."""
    chosen, wanted = subject.target.tools["python"], wheel_name(subject).python
    if subject.is_ready_build:
        return chosen
    if not wanted or not chosen.number or f"{chosen.version}.".startswith(f"{wanted}."):
        return chosen
    if tool := find_tool(subject.catalog, "python", wanted, {}):
        return tool
    raise ReviveError(
        f"The wheel is for Python {wanted}, which the catalogue does not have.",
        f"Install one, and run the command again with --set python=/path/to/python{wanted}",
    )


def requirements_for(subject: Subject) -> list[str]:
    return [] if is_demo(subject) else pins_for(subject.catalog, wheel_name(subject).version)


def gpu_requirements_for(subject: Subject) -> list[str]:
    uses_cuda = subject.contents.cuda or (subject.ready and subject.ready.cuda)
    return gpu_pins_for(subject.catalog, wheel_name(subject).version) if uses_cuda else []


def companions_for(subject: Subject) -> list[str]:
    release = wheel_name(subject).version
    return [] if is_demo(subject) else _for_release(subject.catalog.constraints, release)


def gpu_pins_for(catalog: Catalog, release: Version) -> list[str]:
    return _for_release(catalog.gpu_requirements, release)


def pins_for(catalog: Catalog, release: Version) -> list[str]:
    return _for_release(catalog.requirements, release)


def _for_release(table: Mapping[SpecifierSet, Sequence[str]], release: Version) -> list[str]:
    return [
        requirement
        for releases, requirements in table.items()
        if releases.contains(release, prereleases=True)
        for requirement in requirements
    ]
