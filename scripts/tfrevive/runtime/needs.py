"""Chooses the Python, CUDA libraries and pip pins that a wheel needs in order to run."""

from packaging.version import Version

from tfrevive.catalog.model import Catalog, Tool
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.plan.resolve import find_tool
from tfrevive.wheel.contents import WheelName
from tfrevive.wheel.subject import Subject

DEMO_DISTRIBUTION = "tfrevive_demo"
# The names under which a wheel supplies TensorFlow.
DISTRIBUTIONS = ("tensorflow", "tensorflow_gpu", "tensorflow_cpu", DEMO_DISTRIBUTION)


def wheel_name(subject: Subject) -> WheelName:
    if not subject.contents.wheel:
        cause = f"{subject.contents.path} is a library, not a wheel."
        raise BadInput(cause, "Give a .whl file. Only `audit` takes a library.")
    return subject.contents.wheel


def is_demo(subject: Subject) -> bool:
    return wheel_name(subject).distribution == DEMO_DISTRIBUTION


def python_for(subject: Subject) -> Tool:
    """The target's Python, unless the wheel is for another."""
    chosen, wanted = subject.target.tools["python"], wheel_name(subject).python
    if not wanted or not chosen.number or f"{chosen.version}.".startswith(f"{wanted}."):
        return chosen
    if tool := find_tool(subject.catalog, "python", wanted, {}):
        return tool
    raise ReviveError(
        f"The wheel is for Python {wanted}, which the catalogue does not have.",
        f"Install one, and run the command again with --set python=/path/to/python{wanted}",
    )


def libraries_for(subject: Subject) -> list[Tool]:
    """CUDA and cuDNN in the versions that the wheel loads, or the user's own."""
    contents, chosen = subject.contents, {}
    for key, kind, wanted in (
        ("cuda", "cuda-runtime", contents.cuda),
        ("cudnn", "cudnn", contents.cudnn),
    ):
        tool = subject.target.tools.get(key)
        if wanted and not (tool and tool.own_path):
            # With the user's own toolkit, the wheel still says which CUDA the cuDNN must suit.
            cuda = Version(contents.cuda or "0")
            tool = find_tool(subject.catalog, kind, wanted, {"cuda": cuda})
            if not tool or ("cuda" in tool.accepts and cuda not in tool.accepts["cuda"]):
                raise ReviveError(
                    f"The wheel loads {key} {wanted}, which the catalogue does not have.",
                    f"Install it, and run the command again with --set {key}=/path/to/{key}",
                )
        if wanted and tool:
            chosen[key] = tool
    if contents.sycl and "computecpp" in subject.target.tools:
        chosen["computecpp"] = subject.target.tools["computecpp"]
    return list(chosen.values())


def requirements_for(subject: Subject) -> list[str]:
    return [] if is_demo(subject) else pins_for(subject.catalog, wheel_name(subject).version)


def pins_for(catalog: Catalog, release: Version) -> list[str]:
    return [
        requirement
        for releases, requirements in catalog.requirements.items()
        if releases.contains(release, prereleases=True)
        for requirement in requirements
    ]
