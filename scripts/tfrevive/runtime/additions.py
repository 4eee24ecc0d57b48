"""The packages that a user wants beside TensorFlow."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tfrevive.core.console import step
from tfrevive.core.errors import BadInput
from tfrevive.core.files import fingerprint, json_bytes, read_json
from tfrevive.core.folders import user_path
from tfrevive.core.ownership import scratch
from tfrevive.core.process import Argv, pip_settings
from tfrevive.core.secrets import scrubbed
from tfrevive.package.reading import TENSORFLOWS
from tfrevive.runtime.constraints import CONSTRAINTS, OWN_CONSTRAINTS
from tfrevive.runtime.environment import Environment
from tfrevive.runtime.installed_packages import (
    is_damaged,
    known_digests,
    packages_in,
    remove,
    rewrite,
)
from tfrevive.runtime.virtualenv import pip
from tfrevive.toolchain.sources import Sources, require_safe_address

KERNEL_PACKAGE = "ipykernel"
NOT_ADDED = (
    "Check each package's name, and the network. If pip reports a conflict, no release of that"
    " package suits this TensorFlow, its Python and your own constraints: leave it out."
)


def read_additions(texts: Iterable[str]) -> tuple[str, ...]:
    """Each is a requirement, a wheel's path, or several plain names."""
    return tuple(dict.fromkeys(package for text in texts for package in _packages_in(text.strip())))


def by_name(addition: str) -> str:
    """What pip finds it by among saved packages, where its path or address means nothing."""
    if addition.startswith("/"):
        return "==".join(Path(addition).name.split("-")[:2])
    wanted = Requirement(addition)
    if not wanted.url:
        return addition
    wanted.url = None
    return str(wanted)


def name_of(addition: str) -> str:
    return canonicalize_name(Requirement(by_name(addition)).name)


def stamp_of(addition: str) -> str:
    """It changes with the request, or with the file, and does not give away a token."""
    date = addition.startswith("/") and Path(addition).stat().st_mtime_ns
    return fingerprint(scrubbed(addition), date)


def _packages_in(text: str) -> list[str]:
    is_file = text.endswith(".whl") and user_path(text).is_file()
    for words in [[str(user_path(text))]] if is_file else [[text], text.replace(",", " ").split()]:
        try:
            wanted = [Requirement(by_name(word) if is_file else word) for word in words]
        except InvalidRequirement:
            continue
        if any(
            canonicalize_name(addition.name).replace("-", "_") in TENSORFLOWS for addition in wanted
        ):
            cure = "Choose a TensorFlow with --route or --wheel."
            raise BadInput(f"--with '{text}' would replace the TensorFlow being installed.", cure)
        for address in filter(None, (addition.url for addition in wanted)):
            require_safe_address(address)
        # pip would take a name such as absent.whl for a package's.
        if wanted and (is_file or not any(addition.name.endswith(".whl") for addition in wanted)):
            return words
    cure = (
        "Write a name, a requirement such as 'pandas<2' or 'NAME @ ADDRESS', or the path of a wheel"
        " that exists."
    )
    raise BadInput(f"--with '{text}' is not a package.", cure)


def add_packages(
    environment: Environment, packages: Sequence[str], constraints: str, sources: Sources
) -> None:
    venv, names = environment.venv, set(map(name_of, packages))
    with step(f"Adding {', '.join(packages)}"), scratch(environment.folder / "adding") as folder:
        # pip takes a package for installed whatever has become of its files.
        known = known_digests(venv)
        remove(
            [
                package
                for package in packages_in(venv)
                if package.name in names and is_damaged(package, known)
            ],
            venv,
        )
        (folder / CONSTRAINTS).write_text(constraints, "utf-8")
        files = filter(
            Path.is_file, [folder / CONSTRAINTS, environment.tools.parent / OWN_CONSTRAINTS]
        )
        arguments: Argv = ["--no-compile", *(f"--constraint={file}" for file in files), *packages]
        settings = pip_settings("install", venv, "constraint")
        pip(venv, "install", arguments, sources, environment.log, NOT_ADDED, settings)


def forget_secrets(venv: Path) -> None:
    """pip notes the address that a package came from, with any token in it."""
    notes = (package.folder / "direct_url.json" for package in packages_in(venv))
    found = {file: read_json(file) for file in notes}
    rewrite(
        venv,
        {
            f: json_bytes(scrubbed(package))
            for f, package in found.items()
            if scrubbed(package) != package
        },
    )
