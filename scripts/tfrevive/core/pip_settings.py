"""The user's pip settings that say how to reach an index, and none that say what to install where.

scripts/run starts this file before any package is installed, as `python -I pip_settings.py pip
ARGUMENT...`. So it imports only the standard library.
"""

import configparser
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_INDEX = ("index-url", "pypi-url", "extra-index-url", "no-index", "find-links", "trusted-host")
_CONNECTION = ("proxy", "cert", "client-cert", "keyring-provider", "timeout", "default-timeout")
_FOLLOWED = (*_INDEX, *_CONNECTION, "retries", "resume-retries", "cache-dir", "no-cache-dir")
_PATHS = ("find-links", "cert", "client-cert", "constraint")


def pip_variables(verb: str, venv: Path, *also: str) -> dict[str, str]:
    """For `pip VERB`, with the settings that it would have in `venv`. Never store them."""
    variables = {"PIP_CONFIG_FILE": os.devnull}
    for key, value in _settings(verb, venv).items():
        if key in (*_FOLLOWED, *also):
            words = map(_from_any_folder, value.split()) if key in _PATHS else [value]
            variables[f"PIP_{key.upper().replace('-', '_')}"] = " ".join(words)
    # pip finds its cache and the user's passwords through these.
    homes = {n: value for n, value in os.environ.items() if n.startswith(("XDG_", "HOME", "NETRC"))}
    return homes | variables


def _settings(verb: str, venv: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    files = [_read(file) for file in _files(venv)]
    # People who only ever run `pip install` put their index under that name.
    for section in ("global", "install", verb):
        for file in (file for file in files if file.has_section(section)):
            found |= {_key(name): value for name, value in file.items(section)}
    variables = ((n, value) for n, value in os.environ.items() if n.startswith("PIP_") and value)
    return found | {_key(name[4:]): value for name, value in variables}


def _files(venv: Path) -> Iterator[Path]:
    """In pip's own order: a later one counts more."""
    named, home = os.environ.get("PIP_CONFIG_FILE"), Path(os.path.expanduser("~"))
    if named == os.devnull:
        return
    shared = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")
    yield from (
        Path(folder, "pip/pip.conf") for folder in (*shared, "/Library/Application Support")
    )
    yield Path("/etc/pip.conf")
    if not (named and os.path.exists(named)):
        yield home / ".pip/pip.conf"
        yield Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf")
        yield home / "Library/Application Support/pip/pip.conf"
    yield venv / "pip.conf"
    yield from [Path(named)] if named else []


def _read(file: Path) -> configparser.RawConfigParser:
    settings = configparser.RawConfigParser()
    try:
        settings.read(file, "utf-8-sig")
    except (configparser.Error, UnicodeError):
        # The line itself is not repeated, since it can hold a password.
        cure = "Save it as UTF-8, with each setting once, below a heading such as [global]."
        raise UnreadableSettings(f"pip's settings in {file} cannot be read.", cure) from None
    return settings


class UnreadableSettings(Exception):
    """Its arguments are the cause and the cure."""


def _key(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")


def _from_any_folder(word: str) -> str:
    return os.path.abspath(word) if os.path.exists(word) else word


if __name__ == "__main__":
    try:
        followed = pip_variables(sys.argv[2], Path(sys.prefix))
    except UnreadableSettings as error:
        sys.exit("error: {}\n{}".format(*error.args))
    others = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    os.execve(sys.executable, [sys.executable, "-m", *sys.argv[1:]], others | followed)
