"""The folder of an installed environment, which a failed run leaves as it was."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tfrevive.core.cache import in_use
from tfrevive.core.console import say
from tfrevive.core.errors import BadInput
from tfrevive.core.files import fingerprint, listing, locked, read_json, write_json
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import Status, replace_file
from tfrevive.core.scratch import finish_swap, scratch, swap
from tfrevive.runtime.constraints import CONSTRAINTS, configure_pip
from tfrevive.runtime.environment import Environment
from tfrevive.runtime.hidden_cards import hidden_in
from tfrevive.runtime.needs import python_for
from tfrevive.runtime.virtualenv_copy import can_carry_on, copy_virtualenv, rename_paths, superseded
from tfrevive.wheel.subject import Subject

FORMAT = 1
MARKER = "tf-revive-environment.json"
LOG = "install.log"
LONGEST_PATH = 180


@dataclass(frozen=True)
class Draft:
    """A new version of an environment. The one in use is not touched until `put_in_place`."""

    environment: Environment
    into: Path
    copied: Mapping[str, Status]
    """The files of the earlier virtualenv, if the draft started as a copy of it."""


@contextmanager
def drafting(subject: Subject, into: Path, cache: Cache) -> Iterator[Draft]:
    check_destination(into)
    with in_use(cache), locked(cache.work / f"install-{fingerprint(into)}"):
        into.mkdir(parents=True, exist_ok=True)
        if not (into / MARKER).exists():
            _write_marker(subject, into)
        finish_swap(into / "venv")
        with scratch(into / ".draft") as folder:
            environment = Environment(subject, folder, into / "tools", into / LOG)
            copied: Mapping[str, Status] = {}
            if can_carry_on(into / "venv", python_for(subject), environment.tools):
                copied = copy_virtualenv(into / "venv", environment.venv)
            elif (into / "venv").exists():
                say("    The earlier virtualenv is broken or has another Python. Making a new one.")
            yield Draft(environment, into, copied)


def put_in_place(draft: Draft, constraints: str) -> Environment:
    new, final = draft.environment.venv, replace(draft.environment, folder=draft.into)
    rename_paths(new, f"/{new.parent.name}/{new.name}", f"/{new.name}")
    swap(new, final.venv, superseded(final.venv, draft.copied, new))
    replace_file(draft.into / CONSTRAINTS, constraints.encode())
    configure_pip(final.venv)
    _write_marker(final.subject, draft.into)
    return final


def _write_marker(subject: Subject, into: Path) -> None:
    marker = {
        "format": FORMAT,
        "wheel": subject.contents.path.name,
        "libraries": [str(folder) for folder in subject.library_folders],
    }
    write_json(into / MARKER, marker)


def holds_another(subject: Subject, into: Path) -> bool:
    """Whether a TensorFlow is installed there that this one would displace."""
    marker = read_json(into / MARKER)
    same = isinstance(marker, dict) and marker.get("wheel") == subject.contents.path.name
    return (into / "venv").exists() and not same


def note_as_checked(into: Path, recipe: str, checks: Sequence[Mapping[str, str]]) -> None:
    """`recipe` stands for all that was asked for, and for the cards and the driver."""
    checked = {"state": _state(into, recipe), "checks": checks}
    write_json(into / MARKER, {**read_json(into / MARKER), "checked": checked})


def checked_before(into: Path, recipe: str) -> list[dict[str, Any]] | None:
    """The checks that the environment passed, if nothing that they depend on has changed."""
    match read_json(into / MARKER):
        case {"format": 1, "checked": {"state": str(state), "checks": list(checks)}}:
            return checks if state == _state(into, recipe) else None
    return None


def _state(into: Path, recipe: str) -> str:
    folders = [listing(it) for it in (into / "venv", into / "tools") if it.is_dir()]
    present = [(into / name).exists() for name in ("venv/bin/python", "activate", CONSTRAINTS)]
    return fingerprint(into, recipe, folders, present, hidden_in(into))


def check_destination(into: Path) -> None:
    text = str(into)
    if re.search(r"""[:;$'"\\]""", text) or not text.isprintable() or len(text) > LONGEST_PATH:
        cure = f"Choose a path of up to {LONGEST_PATH} characters, with none of : ; $ ' \" \\"
        raise BadInput(f"{into} cannot go on a library path, or in Python's own settings.", cure)
    if into.exists() and not (into / MARKER).exists() and (into.is_file() or any(into.iterdir())):
        raise BadInput(
            f"{into} is in use for something else.", "Give --into a new or empty folder."
        )
    match read_json(into / MARKER):
        case {"format": int(number)} if number > FORMAT:
            cause = f"{into} has format {number}; this release writes format {FORMAT}."
            raise BadInput(cause, "Upgrade tf-revive, or give --into a new folder.")
