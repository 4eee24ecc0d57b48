"""Chooses the Python and the pip pins that a wheel needs in order to run."""

from collections.abc import Mapping, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfrevive.catalog.model import CONDA_TENSORFLOW, Catalog, Tool
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.plan.resolve import find_tool
from tfrevive.wheel.contents import WheelName
from tfrevive.wheel.installed import TENSORFLOWS
from tfrevive.wheel.subject import Subject

DEMO_DISTRIBUTION = "tfrevive_demo"
DISTRIBUTIONS = (*TENSORFLOWS, DEMO_DISTRIBUTION)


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
