"""The packages that a user wants beside TensorFlow."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tfrevive.core.console import step
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import user_path
from tfrevive.core.process import Argv
from tfrevive.core.scratch import scratch
from tfrevive.runtime.constraints import CONSTRAINTS
from tfrevive.runtime.environment import Environment
from tfrevive.runtime.virtualenv import pip
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.installed import TENSORFLOWS

KERNEL_PACKAGE = "ipykernel"
NOT_ADDED = (
    "Check each package's name, and the network. If pip reports a conflict, no release of that"
    " package suits this TensorFlow and its Python: leave it out."
)


def read_additions(texts: Iterable[str]) -> tuple[str, ...]:
    """Each is a requirement, a wheel's path, or several plain names."""
    return tuple(dict.fromkeys(it for text in texts for it in _packages_in(text.strip())))


def by_name(addition: str) -> str:
    """What pip finds it by among saved packages, where its path or address means nothing."""
    if addition.startswith("/"):
        return "==".join(Path(addition).name.split("-")[:2])
    wanted = Requirement(addition)
    if not wanted.url:
        return addition
    wanted.url = None
    return str(wanted)


def _packages_in(text: str) -> list[str]:
    if text.endswith(".whl") and user_path(text).is_file():
        return [str(user_path(text))]
    for words in ([text], text.replace(",", " ").split()):
        try:
            wanted = [Requirement(word) for word in words]
        except InvalidRequirement:
            continue
        if any(canonicalize_name(it.name).replace("-", "_") in TENSORFLOWS for it in wanted):
            cure = "Choose a TensorFlow with --route or --wheel."
            raise BadInput(f"--with '{text}' would replace the TensorFlow being installed.", cure)
        if wanted and not text.endswith(".whl"):
            return words
    cure = "Write a name, a requirement such as 'pandas<2', or the path of a wheel that exists."
    raise BadInput(f"--with '{text}' is not a package.", cure)


def add_packages(
    environment: Environment, packages: Sequence[str], constraints: str, sources: Sources
) -> None:
    with step(f"Adding {', '.join(packages)}"), scratch(environment.folder / "adding") as folder:
        (folder / CONSTRAINTS).write_text(constraints, "utf-8")
        arguments: Argv = ["--no-compile", "--constraint", folder / CONSTRAINTS, *packages]
        pip(environment.venv, "install", arguments, sources, environment.log, NOT_ADDED)
