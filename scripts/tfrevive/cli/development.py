"""Installs the `dev` extra's packages, for the Nox sessions that need more than a user does."""

import os
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import tomli
from packaging.requirements import Requirement

from tfrevive.cli.exits import reporting
from tfrevive.core.console import step
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import locked
from tfrevive.core.folders import PROJECT
from tfrevive.core.process import pip_settings, run


def provide_development_packages(project: Path) -> None:
    """What is installed is compared with pyproject.toml each time, so no stamp can go stale."""
    if not (file := project / "pyproject.toml").exists():
        cause = "This session needs tf-revive's source, with its tests."
        raise ReviveError(cause, "Run it in a clone, with `scripts/run nox`.")
    wanted = tomli.loads(file.read_text("utf-8"))["project"]["optional-dependencies"]["dev"]
    # Held for the comparison too: another session's pip may be halfway through.
    with locked(project / ".nox/development"):
        if not (missing := [text for text in wanted if not _is_installed(Requirement(text))]):
            return
        if sys.prefix == sys.base_prefix:
            raise ReviveError(
                f"This session needs {', '.join(missing)}, and this Python is not a virtualenv's.",
                "Use `scripts/run nox`, or install them yourself: pip install -e '.[dev]'",
            )
        with step(f"Installing the development packages: {', '.join(missing)}"):
            argv = [sys.executable, "-m", "pip", "install", "--disable-pip-version-check", *wanted]
            variables = {"PATH": os.environ.get("PATH", ""), **pip_settings("install")}
            run(argv, env=variables).check("pip", "Check the network, and run this again.")


def _is_installed(requirement: Requirement) -> bool:
    if requirement.marker and not requirement.marker.evaluate():
        return True
    try:
        return requirement.specifier.contains(version(requirement.name), prereleases=True)
    except PackageNotFoundError:
        return False


if __name__ == "__main__":
    with reporting():
        provide_development_packages(PROJECT)
