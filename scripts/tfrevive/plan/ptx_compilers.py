"""Chooses a PTX compiler whose cubins the user's driver supports.

A driver takes a cubin in preference to the PTX beside it, even if it is too old for that cubin. But
every driver has a compiler of its own, whose cubins suit it.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import Catalog, Own, Tool
from tfrevive.catalog.pin import Pin
from tfrevive.core.elf import is_elf
from tfrevive.core.files import sha256_of
from tfrevive.core.findings import Finding
from tfrevive.machine.detect import system_library

KIND = "ptx-compiler"
LIBRARY = "libnvidia-ptxjitcompiler.so"
LARGEST_LIBRARY = 200 * 10**6
# From this driver on, NVIDIA supports the cubins of every CUDA 11 compiler.
CUDA_11_DRIVER = Version("450.80.02")
# The first that reads the PTX of CUDA 10.1, and whose cubins state each kernel's registers.
OLDEST_COMPILER = Version("418")


def driver_for(compiler: Version) -> Version:
    """The oldest driver that supports the cubins of that driver's compiler."""
    return min(Version(str(compiler.major)), CUDA_11_DRIVER)


def known_compiler(catalog: Catalog, file: Path) -> Tool | None:
    """The entry whose library this file is. A driver too old for CUDA 11 needs no entry."""
    if not file.is_file() or file.stat().st_size > LARGEST_LIBRARY:
        return None
    digest, own = sha256_of(file), Own(file.resolve())
    for tool in catalog.tools[KIND].values():
        if tool.content and tool.content.sha256 == digest:
            return replace(tool, source=own)
    version = _version_in_name(file)
    if version and OLDEST_COMPILER <= Version(version) < CUDA_11_DRIVER and is_elf(file):
        content = Pin(file=own.path.name, sha256=digest, checksum_from="computed")
        return Tool(kind=KIND, label=version, source=own, content=content)
    return None


def installed_driver() -> str | None:
    """The version of this machine's driver. Its compiler's name tells, with no program to run."""
    return next(filter(None, map(_version_in_name, _installed_libraries())), None)


def compiler_to_use(catalog: Catalog, wanted: Tool, driver: str | None) -> Tool:
    """This machine's compiler, if it is the wanted one or if it alone suits `driver`."""
    files = () if wanted.own_path else _installed_libraries()
    for found in filter(None, (known_compiler(catalog, file) for file in files)):
        if found.content == wanted.content or (
            _suits(found, driver) and not _suits(wanted, driver)
        ):
            return found
    return wanted


def check_compiler(compiler: Tool, driver: str | None) -> Iterator[Finding]:
    if driver and not _suits(compiler, driver):
        cause = f"Driver {driver} does not support code from the compiler of {compiler.version}."
        cure = "Install branch 470 of NVIDIA's driver."
        if Version(driver) >= OLDEST_COMPILER:
            cure += f" Or give that driver's own compiler: --set {KIND}=/path/to/{LIBRARY}.{driver}"
        yield Finding("driver-too-old", "error", cause, cure)


def _suits(compiler: Tool, driver: str | None) -> bool:
    return not driver or not compiler.number or Version(driver) >= driver_for(compiler.number)


def _version_in_name(library: Path) -> str | None:
    found = re.fullmatch(rf"{LIBRARY}\.(\d{{3}}(\.\d{{1,5}}){{1,2}})", library.resolve().name)
    return found[1] if found else None


def _installed_libraries() -> Iterator[Path]:
    # Containers and NixOS have the driver only on the user's library path.
    for folder in filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")):
        yield from sorted(Path(folder).glob(f"{LIBRARY}*"))
    yield from filter(None, [system_library(f"{LIBRARY}.1")])
