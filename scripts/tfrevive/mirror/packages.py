"""Gets a wheel's requirements as wheels, so that installing them needs no index and no compiler."""

from collections.abc import Sequence
from pathlib import Path

from tfrevive.catalog.model import Tool
from tfrevive.core.folders import Cache
from tfrevive.runtime.virtualenv import make_virtualenv, pip
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources

# For `install --kernel`.
_ALWAYS = ("ipykernel",)
_THE_WHEEL_ITSELF = ("tensorflow", "tensorflow_gpu", "tensorflow_cpu", "tfrevive_demo")


def package_wheels(
    python: Tool, wanted: Sequence[str], folder: Path, cache: Cache, sources: Sources
) -> list[Path]:
    provide([python], cache, sources)
    venv, wheels, log = folder / "venv", folder / "wheels", cache.work / "fetch-packages.log"
    make_virtualenv(python, cache.tools, venv, log)
    pip(venv, "install", ["wheel"], sources, log)
    pip(venv, "wheel", ["--wheel-dir", wheels, *wanted, *_ALWAYS], sources, log)
    return [file for file in wheels.iterdir() if file.name.split("-")[0] not in _THE_WHEEL_ITSELF]
