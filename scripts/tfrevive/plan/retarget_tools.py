"""Chooses the official wheel and the PTX compiler of a target that retargets, and what suits them.

A user's own copy of either is taken for the pinned file that it equals. Any other is refused, but
for the compiler of an old driver.

A driver takes a cubin in preference to the PTX beside it, even if it is too old for that cubin. But
every driver has a compiler of its own, whose cubins suit it.
"""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfrevive.catalog.entries import python_of
from tfrevive.catalog.locks import Pin
from tfrevive.catalog.model import (
    RETARGET_TOOL_KEYS,
    Bridge,
    Catalog,
    Own,
    OwnArchive,
    Setting,
    Tool,
    Wheels,
)
from tfrevive.core.elf import is_elf
from tfrevive.core.errors import BadInput, Finding, did_you_mean, suggest
from tfrevive.core.files import sha256_of
from tfrevive.core.folders import user_path
from tfrevive.machine.detect import system_library
from tfrevive.plan.tool_choice import chosen_tool, find_tool

# Every official wheel that can be retargeted was compiled for AVX, and conda-forge's for less.
OFFICIAL_MARCH, CONDA_MARCH = "sandybridge", "nocona"
_WHEEL, _COMPILER = RETARGET_TOOL_KEYS["tensorflow"], RETARGET_TOOL_KEYS["ptx-compiler"]

KIND = "ptx-compiler"
LIBRARY = "libnvidia-ptxjitcompiler.so"
LARGEST_LIBRARY = 200 * 10**6
# From this driver on, NVIDIA supports the cubins of every CUDA 11 compiler.
CUDA_11_DRIVER = Version("450.80.02")
# The first that reads the PTX of CUDA 10.1, and whose cubins state each kernel's registers.
OLDEST_COMPILER = Version("418")


def retarget_tools(
    catalog: Catalog, settings: Mapping[str, Setting], given: Collection[str]
) -> dict[str, Tool]:
    """The wheel decides the Python, CUDA and cuDNN, except for those that are among `given`."""
    wheel = _wheel(catalog, settings["tensorflow"])
    offered = {python_of(pin): pin for pin in ([wheel.content] if wheel.content else wheel.pins)}
    tools = {"tensorflow": wheel, "ptx-compiler": _compiler(catalog, settings["ptx-compiler"])}
    suitable = {
        "python": [SpecifierSet(f"=={series}.*") for series in offered],
        "cuda": [wheel.accepts.get("cuda", SpecifierSet())],
        "cudnn": [wheel.accepts.get("cudnn", SpecifierSet())],
    }
    if wheel.bridge:
        tools |= _for_bridge(catalog, wheel, wheel.bridge, settings, given)
    for key, kind in RETARGET_TOOL_KEYS.items():
        if key not in tools:
            own = key == "cuda" and _path_in(settings[key])
            tools[key] = chosen_tool(catalog, key if own else kind, settings[key], tools, None)
            if key in suitable and key not in given:
                tools[key] = _suited(catalog, tools[key], suitable[key], tools.get("cuda"))
    pin = _for_python(wheel, offered, tools["python"], settings["python"])
    source = Wheels((pin,)) if isinstance(wheel.source, Wheels) else wheel.source
    return tools | {"tensorflow": replace(wheel, source=source, content=pin)}


def _for_bridge(
    catalog: Catalog,
    wheel: Tool,
    bridge: Bridge,
    settings: Mapping[str, Setting],
    given: Collection[str],
) -> dict[str, Tool]:
    def entry(kind: str, label: str) -> Tool:
        return chosen_tool(catalog, kind, Setting(label, f"{wheel}: bridge", Path()), {}, None)

    nvcc = entry("nvidia-wheels", bridge.libdevice)
    tools = {"libdevice": replace(nvcc, content=nvcc.pins[0])}
    if bridge.python:
        tools["python"] = python = entry("python", bridge.python)
        setting = settings["python"]
        if "python" in given and not f"{python.label}.".startswith(setting.text.strip()):
            cause = f"{setting.where}: TensorFlow {wheel.version} runs only in {python}."
            raise BadInput(cause, "Leave python out. That one has the libraries which it links.")
    return tools


def march_of(wheel: Tool) -> str:
    return OFFICIAL_MARCH if wheel.avx else CONDA_MARCH


def _path_in(setting: Setting) -> Path | None:
    text = setting.text.strip()
    path = user_path(text, setting.base)
    is_version = re.fullmatch(r"\d+(\.\d+)*(\+[\w.]+)?", text)
    return path if "/" in text or (text and not is_version and path.exists()) else None


def _suited(catalog: Catalog, usual: Tool, ranges: list[SpecifierSet], cuda: Tool | None) -> Tool:
    """The target's own choice if it will do, or else the catalogue's newest that will."""

    def suits(tool: Tool) -> bool:
        needed = tool.accepts.get("cuda")
        if needed and cuda and cuda.number and cuda.number not in needed:
            return False
        return any(tool.number in allowed for allowed in ranges if tool.number)

    if usual.own_path or suits(usual):
        return usual
    others = (tool for tool in catalog.tools[usual.kind].values() if not tool.own_path)
    return max(filter(suits, others), key=lambda tool: Version(tool.version), default=usual)


def _for_python(wheel: Tool, offered: Mapping[str, Pin], python: Tool, setting: Setting) -> Pin:
    series = ".".join(python.version.split(".")[:2])
    if series not in offered:
        what = wheel.own_path or f"The official TensorFlow {wheel.version}"
        raise BadInput(
            f"{setting.where}: {what} is for Python {', '.join(offered)}, not {series}.",
            "Leave python out, or name one of those.",
        )
    return offered[series]


def _wheel(catalog: Catalog, setting: Setting) -> Tool:
    entries = catalog.tools[_WHEEL].values()
    if not (path := _path_in(setting)):
        text = setting.text.strip()
        if found := find_tool(catalog, _WHEEL, text, {}):
            return found
        raise _refusal(catalog, setting, f"TensorFlow {text}", text)
    if not path.is_file():
        cure = "Give the official .whl file itself, or a release's number."
        raise BadInput(f"{setting.where}: {path} is not a file.", cure)
    # The size tells the pinned wheels apart at once. The checksum is compared before use.
    size, pins = path.stat().st_size, [(tool, pin) for tool in entries for pin in tool.pins]
    for tool, pin in pins:
        if pin.size == size:
            return replace(tool, source=Own(path.resolve()), content=pin)
    for _, pin in pins:
        if path.name.startswith(pin.file.rpartition(".")[0]):
            how = "is cut short" if size < (pin.size or 0) else "is not the official wheel"
            cause = f"{setting.where}: {path} {how}: it has {size:,} bytes, not {pin.size:,}."
            raise BadInput(cause, "Download it again, or let tf-revive do that.")
    raise _refusal(catalog, setting, str(path), path.name.partition("-")[2])


def _refusal(catalog: Catalog, setting: Setting, what: str, name: str) -> BadInput:
    """`name` starts with the release's number, if that is known."""
    number = re.match(r"\d{1,3}(\.\d{1,3}){1,2}", name)
    reasons = (why for span, why in catalog.unfit_wheels.items() if number and number[0] in span)
    reason = next(reasons, "Only the pinned official wheels have been checked.")
    oldest_first = sorted(
        catalog.tools[_WHEEL].values(), key=lambda compiler: compiler.number or Version("0")
    )
    known = ", ".join(tool.label for tool in oldest_first)
    guess = did_you_mean(number[0] if number else name, catalog.tools[_WHEEL])
    return BadInput(
        f"{setting.where}: {what} cannot be retargeted. {reason}",
        f"{guess}Use one of {known}, or a target that builds from source.",
    )


def _compiler(catalog: Catalog, setting: Setting) -> Tool:
    entries, text = catalog.tools[_COMPILER], setting.text.strip()
    if not (path := _path_in(setting)):
        if tool := find_tool(catalog, _COMPILER, text, {}):
            return tool
        cure = f"{suggest(text, entries)} Or give the path of your own {LIBRARY}."
        raise BadInput(f"{setting.where}: the catalogue has no ptx-compiler '{text}'.", cure)
    named = (tool for tool in entries.values() if tool.version in path.name)
    if path.is_file() and path.suffix == ".run" and (tool := next(named, None)):
        return replace(tool, source=OwnArchive(path.resolve()))
    files = sorted(path.glob(f"{LIBRARY}*")) if path.is_dir() else [path]
    if tool := next(filter(None, (known_compiler(catalog, file) for file in files)), None):
        return tool
    state = "is not a known PTX compiler" if path.exists() else "does not exist"
    raise BadInput(
        f"{setting.where}: {path} {state}.",
        f"Give the 64-bit {LIBRARY} of NVIDIA's driver {' or '.join(entries)}, its folder, or that"
        " driver's .run file. That of a driver from 418 to 440 will do too. Or leave"
        " the setting out, so that it is downloaded.",
    )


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
