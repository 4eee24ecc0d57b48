"""Gets a tool that is one file, an official wheel or a PTX compiler, and verifies it."""

from dataclasses import replace
from pathlib import Path

from tfrevive.catalog.model import Download, Own, OwnArchive, Tool, Wheels
from tfrevive.catalog.pin import Pin
from tfrevive.catalog.retarget_entries import WHEEL_NAME, python_of
from tfrevive.core.cache import mark_fetched
from tfrevive.core.console import say, size_text
from tfrevive.core.environment import clean_environment, pip_settings
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import beside, locked, sha256_of
from tfrevive.core.folders import Cache
from tfrevive.core.process import Argv, run
from tfrevive.core.scratch import scratch
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.makeself import take_from_driver
from tfrevive.toolchain.sources import Sources


def obtain(tool: Tool, cache: Cache, sources: Sources, python: Path) -> Path:
    """The user's own copy, or one among the downloads. `python` has the pip that gets a wheel."""
    assert tool.content
    pin, file = tool.content, cache.downloads / tool.content.file
    if isinstance(tool.source, Own):
        return _verified(tool.source.path, pin, str(tool.source.path))
    try:
        fetch([pin], cache.downloads, replace(sources, offline=True))
        return file
    except ReviveError:
        if sources.offline and isinstance(tool.source, Wheels):
            raise
    with locked(file), scratch(beside(file, ".partial")) as folder:
        if isinstance(tool.source, Wheels):
            found, origin = _from_index(pin, python, folder), "the package index"
        else:
            runfile = _runfile(tool, cache, sources)
            found, origin = take_from_driver(runfile, pin.file, folder), runfile.name
        _verified(found, pin, f"{pin.file}, from {origin},").replace(file)
        mark_fetched(file)
    return file


def _verified(file: Path, pin: Pin, what: str) -> Path:
    if not file.is_file():
        raise ReviveError(f"{what} is missing.", "Put it there, or name another copy with --set.")
    if (digest := sha256_of(file)) != pin.sha256:
        raise ReviveError(
            f"{what} has sha256 {digest}, and the pinned file has {pin.sha256}.",
            "Only that very file is used. Get a whole copy, and name it with --set.",
        )
    return file


def _runfile(tool: Tool, cache: Cache, sources: Sources) -> Path:
    if isinstance(tool.source, OwnArchive):
        return tool.source.path
    assert isinstance(tool.source, Download)
    try:
        fetch(tool.pins, cache.downloads, sources)
    except ReviveError as error:
        own = "Or, if you have that driver's PTX compiler, add --set ptx-compiler=PATH."
        raise ReviveError(error.cause, f"{error.cure}\n{own}") from error
    return cache.downloads / tool.source.pin.file


def _from_index(pin: Pin, python: Path, folder: Path) -> Path:
    name = WHEEL_NAME.fullmatch(pin.file)
    assert name
    say(f"    Downloading {pin.file} with pip, {size_text(pin.size or 0)}")
    argv: Argv = [
        *(python, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--no-cache-dir"),
        *("--disable-pip-version-check", "--dest", folder, f"--python-version={python_of(pin)}"),
        *(f"--abi={name['abi']}", f"--platform={name['platform']}"),
        f"{name['project']}=={name['version']}",
    ]
    # The system's temporary folder can be too small, or be held in memory.
    variables = {**pip_settings(), **clean_environment(), "TMPDIR": str(folder)}
    run(argv, env={**variables, "LC_ALL": "C.UTF-8"}, cwd=folder).check(
        "pip",
        "Check the network and the disk, and run the command again. Or download the wheel another"
        " way, and add --set tensorflow=PATH.",
    )
    return folder / pin.file
