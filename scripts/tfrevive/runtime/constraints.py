"""Keeps a later pip or uv from replacing TensorFlow, or what it cannot do without."""

import configparser
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.utils import canonicalize_name

from tfrevive.core.files import write_atomically
from tfrevive.core.ownership import replace_file
from tfrevive.runtime.distributions import Distribution, distributions_in, parsed
from tfrevive.runtime.needs import (
    comes_with_python,
    companions_for,
    gpu_requirements_for,
    is_demo,
    requirements_for,
    wheel_name,
)
from tfrevive.runtime.placeholders import COMPILED_WITH, is_placeholder, other_names
from tfrevive.wheel.installed import TENSORFLOWS
from tfrevive.wheel.subject import Subject

CONSTRAINTS = "constraints.txt"
OWN_CONSTRAINTS = "my-constraints.txt"
_HEADING = f"""\
# Made by tf-revive. pip and uv keep to these versions here, so that TensorFlow works.
# Put constraints of your own in {OWN_CONSTRAINTS}. To change TensorFlow, run `install` again.
"""
_RIVALS = ("tf-nightly", "tf-nightly-cpu", "tf-nightly-gpu", "intel-tensorflow", "tensorflow-rocm")


def constraints_text(subject: Subject, home: Path) -> str:
    """From the TensorFlow that is installed in the prefix `home`."""
    installed = {it.name: it for it in distributions_in(home) if not is_placeholder(it)}
    own = installed[canonicalize_name(wheel_name(subject).distribution)]
    exact = [name for name in COMPILED_WITH if comes_with_python(subject) and name in installed]
    pins = [*requirements_for(subject), *gpu_requirements_for(subject)]
    rivals = (*TENSORFLOWS, *_RIVALS) if is_demo(subject) else _RIVALS
    lines = [
        f"{own.name}=={own.version}",
        *_bounds([*map(str, own.requirements), *pins], installed, comes_with_python(subject)),
        *(f"{name}=={installed[name].version}" for name in exact),
        *companions_for(subject),
        "# These are other names for it.",
        *(f"{canonicalize_name(name)}=={version}" for name, version in other_names(subject)),
        "# These would overwrite its files. Give pip --no-deps for a package that asks for one.",
        *(f"{canonicalize_name(name)}<0" for name in rivals),
    ]
    return _HEADING + "".join(f"{line}\n" for line in dict.fromkeys(lines))


def _bounds(
    texts: Sequence[str], installed: Mapping[str, Distribution], conda: bool
) -> Iterator[str]:
    for wanted in (it for it in parsed(texts) if it.specifier):
        present = installed.get(canonicalize_name(wanted.name))
        # conda-forge builds with versions that the metadata does not allow.
        differs = conda and present and not present.meets(wanted)
        yield f"{wanted.name}{f'=={present.version}' if differs and present else wanted.specifier}"


def constraints_address(into: Path) -> str:
    """For a variable. uv splits it at spaces, which an address does not have."""
    return (into / CONSTRAINTS).as_uri()


def write_constraints(into: Path, text: str) -> None:
    replace_file(into / CONSTRAINTS, f"{text}--constraint {OWN_CONSTRAINTS}\n".encode())
    if not (into / OWN_CONSTRAINTS).exists():
        (into / OWN_CONSTRAINTS).touch()


def clear_pip_conf(venv: Path, folder: Path) -> None:
    """An earlier release named the constraints of `folder` there, which hides the user's own."""
    settings = configparser.RawConfigParser()
    with suppress(configparser.Error, UnicodeError):
        settings.read(file := venv / "pip.conf", "utf-8")
        listed = settings.get("install", "constraint").split()
        ours = [(folder / name).as_uri() for name in (CONSTRAINTS, OWN_CONSTRAINTS)]
        if (others := [it for it in listed if it not in ours]) != listed:
            settings["install"]["constraint"] = " ".join(others)
            if not others:
                settings.remove_option("install", "constraint")
            settings.write(text := io.StringIO())
            write_atomically(file, text.getvalue().encode())
