"""The folder of an installed environment, which a failed run leaves as it was."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from tfrevive.catalog.model import Catalog
from tfrevive.core.console import say
from tfrevive.core.errors import BadInput
from tfrevive.core.files import fingerprint, holding, read_json, walk, write_atomically, write_json
from tfrevive.core.ownership import (
    Status,
    finish_swap,
    inventory,
    outgoing,
    remove_ours,
    scratch,
    status_of,
    swap,
)
from tfrevive.core.secrets import without_credentials
from tfrevive.package.distribution import Distribution
from tfrevive.package.reading import package_folders
from tfrevive.runtime.activation import guard_venvs_own_scripts
from tfrevive.runtime.choice import Choice, Flags, earlier_releases_choice
from tfrevive.runtime.constraints import (
    CONSTRAINTS,
    OWN_CONSTRAINTS,
    clear_pip_conf,
    write_constraints,
)
from tfrevive.runtime.driver import hidden_in
from tfrevive.runtime.environment import Environment, python_for
from tfrevive.runtime.installed_packages import OWN_FOLDER
from tfrevive.runtime.virtualenv import (
    copy_virtualenv,
    make_bare_virtualenv,
    rename_paths,
    superseded,
)

FORMAT = 1
MARKER = "tf-revive-environment.json"
LOG = "install.log"
LONGEST_PATH = 180
_DRAFT = ".draft"
# The virtualenv has the choice too, so that the two change places in one step.
_CHOICE = f"{OWN_FOLDER}/choice.json"


@dataclass(frozen=True)
class Draft:
    """A new version of an environment. The one in use is not touched until `put_in_place`."""

    environment: Environment
    into: Path
    before: Mapping[str, Status]
    """The files of the earlier virtualenv, if the draft started as a copy of it."""
    carried: Mapping[str, Status]
    """Those of the copy, before anything was installed in it."""


@contextmanager
def alone_in_folder(into: Path) -> Iterator[None]:
    """Other runs wait. What a killed one has left is cleared away."""
    check_destination(into)
    into.mkdir(parents=True, exist_ok=True)
    with holding(into):
        if not (into / MARKER).exists():
            write_json(into / MARKER, {"format": FORMAT})
        for leftover in into.glob(f"{MARKER}.*.partial"):
            leftover.unlink()
        remove_ours(into / _DRAFT)
        finish_swap(into / "venv")
        yield


def remembered(into: Path, catalog: Catalog, needed: bool) -> Choice | None:
    """That of the last finished installation. If it is lost and `needed`, that is an error."""
    marker = read_json(into / MARKER)
    for stored in (read_json(into / "venv" / _CHOICE), marker):
        match stored:
            case {"format": 1, "choice": {"request": dict()}}:
                with suppress(TypeError):
                    request = Flags(**stored["choice"]["request"])
                    return Choice(**{**stored["choice"], "request": request})
    if not any(
        part.exists() for part in (into / "venv", outgoing(into / "venv"), into / "activate")
    ):
        return None
    match marker:
        case {"wheel": str(wheel)}:
            return earlier_releases_choice(into, wheel, str(marker.get("checked")), catalog)
    if not needed:
        return None
    raise BadInput(
        f"{into / MARKER} is damaged, so the folder no longer says which TensorFlow it has.",
        "Name that one, or another, with --route or --wheel.",
    )


@contextmanager
def drafting(
    distribution: Distribution, into: Path, choice: Choice, earlier: Choice | None
) -> Iterator[Draft]:
    """The caller is alone in the folder, and has provided the Python."""
    with scratch(into / _DRAFT) as folder:
        environment, old = (
            Environment(distribution, folder, into / "tools", into / LOG),
            into / "venv",
        )
        _forget_secrets_in(environment.log)
        new, before = environment.venv, {}
        make_bare_virtualenv(python_for(distribution), environment.tools, new, environment.log)
        if _can_carry_on(old, new, choice, earlier):
            before, made_in = inventory(old), Path(earlier.folder) if earlier else into
            copy_virtualenv(old, new)
            clear_pip_conf(new, made_in)
            for part in ("venv", "tools") if made_in != into else ():
                rename_paths(new, made_in / part, into / part)
        elif old.exists():
            say("    The earlier virtualenv has another Python. Making a new one.")
        guard_venvs_own_scripts(new, into)
        yield Draft(environment, into, before, inventory(new) if before else {})


def _can_carry_on(old: Path, new: Path, choice: Choice, earlier: Choice | None) -> bool:
    """What pip put on top of a conda-forge build suits that build alone, and the reverse."""
    series = [[packages.parent.name for packages in package_folders(venv)] for venv in (old, new)]
    conda = choice.is_conda or bool(earlier and earlier.is_conda)
    same = earlier is not None and earlier.wheel == choice.wheel
    return not old.is_symlink() and series[0] == series[1] and (same or not conda)


def _forget_secrets_in(log: Path) -> None:
    """An earlier release knew fewer kinds."""
    text = os.fsdecode(log.read_bytes()) if log.is_file() else ""
    if (clean := without_credentials(text)) != text:
        write_atomically(log, os.fsencode(clean))


def put_in_place(draft: Draft, constraints: str, choice: Choice) -> Environment:
    new, final = draft.environment.venv, replace(draft.environment, folder=draft.into)
    carried = [name for name, state in inventory(new).items() if draft.carried.get(name) == state]
    rename_paths(new, new, final.venv)
    gone = superseded(final.venv, draft.before, set(carried), new)
    marker = {
        "format": FORMAT,
        "wheel": choice.wheel,
        "libraries": [str(folder) for folder in final.distribution.library_folders],
        "choice": asdict(choice),
    }
    write_json(new / _CHOICE, {"format": FORMAT, "choice": marker["choice"]})
    swap(new, final.venv, gone)
    write_constraints(draft.into, constraints)
    write_json(draft.into / MARKER, marker)
    return final


def note_as_checked(into: Path, recipe: str, checks: Sequence[Mapping[str, str]]) -> None:
    """`recipe` stands for all else that the checks depend on, such as the cards and the driver."""
    checked = {"state": _state(into, recipe), "checks": checks}
    write_json(into / MARKER, {**read_json(into / MARKER), "checked": checked})


def checked_before(into: Path, recipe: str) -> list[dict[str, Any]] | None:
    """The checks that the environment passed, if nothing that they depend on has changed."""
    match read_json(into / MARKER):
        case {"format": 1, "checked": {"state": str(state), "checks": list(checks)}}:
            return checks if state == _state(into, recipe) else None
    return None


def _state(into: Path, recipe: str) -> str:
    folders = [
        sorted(
            (name, status_of(entry))
            for name, entry in walk(folder, lambda inner: inner.name != "__pycache__")
            if not entry.is_dir(follow_symlinks=False)
        )
        for folder in filter(Path.is_dir, (into / "venv", into / "tools"))
    ]
    files = [inventory(into / name) for name in ("activate", CONSTRAINTS, OWN_CONSTRAINTS)]
    return fingerprint(into, recipe, folders, files, hidden_in(into))


def check_destination(into: Path) -> None:
    text = str(into)
    if re.search(r"""[:;$'"\\]""", text) or not text.isprintable() or len(text) > LONGEST_PATH:
        cure = f"Choose a path of up to {LONGEST_PATH} characters, with none of : ; $ ' \" \\"
        raise BadInput(f"{into} cannot go on a library path, or in Python's own settings.", cure)
    # Another run may be writing the marker at this moment, under a longer name.
    names = [""] if into.is_file() else os.listdir(into) if into.exists() else []
    if MARKER not in names and not all(name.startswith(MARKER) for name in names):
        cure = "Give --into a new or empty folder."
        raise BadInput(f"{into} is in use for something else.", cure)
    match read_json(into / MARKER):
        case {"format": int(number)} if number > FORMAT:
            cause = f"{into} has format {number}; this release writes format {FORMAT}."
            raise BadInput(cause, "Upgrade tf-revive, or give --into a new folder.")
