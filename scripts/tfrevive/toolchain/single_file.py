"""Gets a pinned file that has no address of its own, a wheel or a PTX compiler, and verifies it."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tfrevive.catalog.model import Download, Own, OwnArchive, Tool, Wheels
from tfrevive.catalog.pin import Pin
from tfrevive.catalog.retarget_entries import WHEEL_NAME
from tfrevive.core.cache import mark_fetched
from tfrevive.core.console import say, size_text
from tfrevive.core.environment import clean_environment, pip_settings
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import beside, locked, sha256_of
from tfrevive.core.folders import Cache
from tfrevive.core.process import Argv, Result, run
from tfrevive.core.scratch import scratch
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.makeself import take_from_driver
from tfrevive.toolchain.sources import Sources

OWN_PYTHON = Path(sys.executable)


def obtain(tool: Tool, cache: Cache, sources: Sources, python: Path) -> Path:
    """The user's own copy, or one among the downloads. `python` has the pip that gets a wheel."""
    assert tool.content
    pin, file = tool.content, cache.downloads / tool.content.file
    if isinstance(tool.source, Own):
        return _verified(tool.source.path, pin, str(tool.source.path))
    if isinstance(tool.source, Wheels):
        return obtain_wheel(pin, cache, sources, python)
    with suppress(ReviveError):
        fetch([pin], cache.downloads, replace(sources, offline=True))
        return file
    with locked(file), scratch(beside(file, ".partial")) as folder:
        runfile = _runfile(tool, cache, sources)
        return _kept(take_from_driver(runfile, pin.file, folder), pin, runfile.name, cache)


def obtain_wheel(pin: Pin, cache: Cache, sources: Sources, python: Path = OWN_PYTHON) -> Path:
    """From the downloads, or else the mirror, or else the package index that pip knows."""
    file = cache.downloads / pin.file
    try:
        fetch([pin], cache.downloads, replace(sources, offline=True))
        return file
    except ReviveError:
        if sources.offline:
            raise
    with locked(file), scratch(beside(file, ".partial")) as folder:
        say(f"    Downloading {pin.file} with pip, {size_text(pin.size or 0)}")
        name = WHEEL_NAME.fullmatch(pin.file)
        assert name
        wanted = [*tag_options(pin.file), f"{name['project']}=={name['version']}"]
        pip_download(wanted, folder, python).check(
            "pip",
            "Check the network and the disk, and run the command again. Or download the wheel"
            f" another way, and put it in {cache.downloads}",
        )
        return _kept(folder / pin.file, pin, "the package index", cache)


def tag_options(wheel: str) -> list[str]:
    """What makes pip take a wheel of this name, whichever Python it runs in."""
    python, abi, platform = wheel.removesuffix(".whl").split("-")[-3:]
    series = [f"--python-version={python[2:]}"] if python.startswith("cp") else []
    return [*series, f"--abi={abi}", f"--platform={platform.partition('.')[0]}"]


def pip_download(arguments: Sequence[str], folder: Path, python: Path = OWN_PYTHON) -> Result:
    argv: Argv = [
        *(python, "-m", "pip", "download", "--no-deps", "--only-binary=:all:", "--no-cache-dir"),
        *("--disable-pip-version-check", "--dest", folder),
        *arguments,
    ]
    # The system's temporary folder can be too small, or be held in memory.
    variables = {**pip_settings("download"), **clean_environment(), "TMPDIR": str(folder)}
    return run(argv, env={**variables, "LC_ALL": "C.UTF-8"}, cwd=folder)


def _kept(found: Path, pin: Pin, origin: str, cache: Cache) -> Path:
    file = _verified(found, pin, f"{pin.file}, from {origin},").replace(cache.downloads / pin.file)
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


def fetch_any(
    pins: Iterable[Pin], cache: Cache, sources: Sources, arrived: Callable[[str], object] = str
) -> None:
    """As `fetch`, for pins that can be wheels too. Offline, pip has nothing to add."""
    pins = list(pins)
    wheels = [pin for pin in pins if not (pin.url or pin.channel or sources.offline)]
    fetch((pin for pin in pins if pin not in wheels), cache.downloads, sources, arrived)
    for pin in wheels:
        arrived(obtain_wheel(pin, cache, sources).name)
