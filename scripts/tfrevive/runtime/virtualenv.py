"""Makes a virtualenv of a target's Python, and runs its pip."""

import os
import shlex
import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from tfrevive.catalog.model import Tool
from tfrevive.core.environment import clean_environment, pip_settings
from tfrevive.core.ownership import EVERYTHING, remove_ours
from tfrevive.core.process import Argv, run
from tfrevive.core.scratch import scratch
from tfrevive.plan.layout import program_of
from tfrevive.runtime.start_up import write_own
from tfrevive.toolchain.mirror_list import verified_wheels
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.installed import package_folders

INTERPRETER = "python-itself"
_PINNED_PYTHON = "Leave out --set python=, so that a pinned Python is used."
_PIP_FOLDERS = ("lib/python3*/site-packages/pip", "lib/python3*/site-packages/pip-*-info")
_NO_PACKAGE = (
    "If it could not find a package, check the network. Or run `fetch --wheel W --to DIR` where"
    " there is one, and pass --mirror DIR here."
)


def venv_variables(venv: Path) -> dict[str, str]:
    return {**clean_environment(venv / "bin"), "LC_ALL": "C.UTF-8"}


def make_virtualenv(python: Tool, tools: Path, venv: Path, log: Path) -> None:
    make_bare_virtualenv(python, tools, venv, log)
    add_pip(python, tools, venv, log)


def make_bare_virtualenv(python: Tool, tools: Path, venv: Path, log: Path) -> None:
    """Each name of its Python leads to `python`, which can then be made a script."""
    argv: Argv = [program_of(python, tools), "-m", "venv", "--without-pip", venv]
    run(argv, env=venv_variables(venv), log=log).check("Making the virtualenv", _PINNED_PYTHON)
    programs = venv / "bin"
    (programs / INTERPRETER).symlink_to((programs / "python").resolve())
    for name in {it.name for it in programs.glob("python*")} - {INTERPRETER}:
        (programs / name).unlink()
    (programs / "python").symlink_to(INTERPRETER)
    for name in ("python3", package_folders(venv)[0].parent.name):
        (programs / name).symlink_to("python")


def add_pip(python: Tool, tools: Path, venv: Path, log: Path) -> None:
    """It adds whichever of pip and setuptools is missing."""
    if not python.own_path:
        _add_pip(python.folder(tools), venv)
    elif not all(
        any(venv.glob(f"lib/*/site-packages/{it}-*-info")) for it in ("pip", "setuptools")
    ):
        argv: Argv = [venv / "bin/python", "-I", "-m", "ensurepip", "--default-pip"]
        run(argv, env=venv_variables(venv), log=log).check("Adding pip", _PINNED_PYTHON)


def _add_pip(python: Path, venv: Path) -> None:
    """Does ensurepip's work, in a fraction of its time, and with the pinned pip.

    The pip inside Python 3.6 knows too few wheel tags, and the one inside 3.7 gives up when an
    index does not say which Python a release needs.
    """
    (packages,) = venv.glob("lib/python3*/site-packages")
    if not any(packages.glob("pip-*-info")):
        # What is left of a damaged one is a draft's, whose original stays.
        remove_ours(packages / "pip", EVERYTHING)
        for folder in {it.resolve() for pattern in _PIP_FOLDERS for it in python.glob(pattern)}:
            shutil.copytree(folder, packages / folder.name)
    # Unlike the newest setuptools, this one has the pkg_resources that TensorBoard imports.
    for wheel in python.glob(f"lib/{packages.parent.name}/ensurepip/_bundled/setuptools-*.whl"):
        if not any(packages.glob("setuptools-*-info")):
            with zipfile.ZipFile(wheel) as archive:
                for name in (it for it in archive.namelist() if not it.endswith("/")):
                    (packages / name).unlink(missing_ok=True)
                archive.extractall(packages)
    for name in ("pip", "pip3", packages.parent.name.replace("python", "pip")):
        if not os.path.lexists(venv / "bin" / name):
            write_launcher(venv / "bin" / name, ["-m", "pip"])


def write_launcher(script: Path, arguments: Sequence[str]) -> None:
    """It runs the Python beside it."""
    line = f'exec "$(dirname "$0")/python" {shlex.join(arguments)} "$@"'
    write_own(script.parents[1], script, os.fsencode(f"#!/bin/sh\n{line}\n"), 0o755)


def pip(
    venv: Path,
    verb: str,
    arguments: Argv,
    sources: Sources,
    log: Path,
    cure: str = _NO_PACKAGE,
    settings: Mapping[str, str] | None = None,
) -> None:
    """`settings` are variables to use in place of the usual ones from `pip_settings`."""
    options = ["--prefer-binary", "--disable-pip-version-check"]
    options += ["--no-index"] if sources.offline else []
    variables = {**(settings or pip_settings(verb, venv)), **venv_variables(venv)}
    # The system's temporary folder can be too small, and would keep what a killed run leaves.
    with _page_of(verified_wheels(sources)) as page, scratch(venv.parent / "pip-tmp") as folder:
        options += ["--find-links", page.as_uri()] if sources.folder else []
        argv: Argv = [venv / "bin/python", "-m", "pip", verb, *options, *arguments]
        run(argv, env={**variables, "TMPDIR": str(folder)}, cwd=venv, log=log).check("pip", cure)


@contextmanager
def _page_of(wheels: Mapping[Path, str]) -> Iterator[Path]:
    """pip trusts all of a folder. Given a page, it checks each file that it takes."""
    links = (f'<a href="{file.as_uri()}#sha256={digest}"></a>' for file, digest in wheels.items())
    with tempfile.NamedTemporaryFile("w", suffix=".html") as page:
        print("<!DOCTYPE html>", *links, sep="\n", file=page, flush=True)
        yield Path(page.name)
