"""Chooses the CUDA libraries that a wheel runs with, and judges whether they serve the card.

TensorFlow's own code is not enough: it leaves products to cuBLAS and convolutions to cuDNN.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import Own, Tool
from tfrevive.core.elf import Damaged, Elf, open_reader
from tfrevive.core.errors import BadInput, Finding, ReviveError
from tfrevive.package.distribution import Distribution
from tfrevive.package.fatbin import CUBIN, GpuCode, read_fatbin
from tfrevive.plan.layout import library_folder
from tfrevive.plan.tool_choice import find_tool

FAMILIES = {"cuDNN": "libcudnn*.so*", "cuBLAS": "libcublas*.so*"}
_NAMES = {"cuda": "CUDA", "cudnn": "cuDNN"}
_ANOTHER = "`invoke doctor` lists the builds whose libraries all have code for the card."


def libraries_for(distribution: Distribution) -> list[Tool]:
    """CUDA and cuDNN in the versions that the wheel loads, or the user's own."""
    if distribution.ready:
        return list(distribution.ready.libraries)
    contents, chosen, lacking = distribution.contents, [], {}
    for key, kind, wanted in (
        ("cuda", "cuda-runtime", contents.cuda),
        ("cudnn", "cudnn", contents.cudnn),
    ):
        if not wanted:
            continue
        if (tool := distribution.target.tools.get(key)) and tool.own_path:
            chosen.append(tool)
            continue
        # With the user's own toolkit, the wheel still says which CUDA the cuDNN must suit.
        cuda = Version(contents.cuda or "0")
        tool = find_tool(distribution.catalog, kind, wanted, {"cuda": cuda})
        if tool and ("cuda" not in tool.accepts or cuda in tool.accepts["cuda"]):
            chosen.append(tool)
        else:
            lacking[key] = f"{_NAMES[key]} {wanted}"
    if lacking:
        flags = " ".join(f"--set {key}=/path/to/{key}" for key in lacking)
        raise ReviveError(
            f"The wheel loads {' and '.join(lacking.values())}, which the catalogue does not have.",
            f"Get that from NVIDIA's archive, and run the command again with {flags}",
        )
    if contents.sycl and "computecpp" in distribution.target.tools:
        chosen.append(distribution.target.tools["computecpp"])
    return chosen


def library_findings(distribution: Distribution) -> Iterator[Finding]:
    """Files that are at hand are read. For the others, the catalogue says what they hold."""
    cards, folders = distribution.target.capabilities, list(distribution.library_folders)
    if not cards or not distribution.contents.code.containers:
        return
    yield from _from_metadata(distribution)
    if not folders:
        try:
            tools = libraries_for(distribution)
        except ReviveError as error:
            yield Finding("supply-libraries", "info", error.cause, error.cure)
            return
        folders = [
            library_folder(library, Path()) for library in tools if isinstance(library.source, Own)
        ]
        yield from _from_catalogue(tools, cards)
    for family, pattern in FAMILIES.items():
        code = code_in(file for folder in folders for file in folder.glob(pattern))
        for card in (card for card in cards if code.containers and not code.usable(card)):
            held = " ".join(f"sm_{number}" for number in code.counts(CUBIN))
            cause = f"Its {family} has no code for capability {card}: only {held}."
            yield Finding("library-lacks-card", "error", cause, _ANOTHER)


def code_in(files: Iterable[Path]) -> GpuCode:
    total = GpuCode(Counter())
    libraries = (file for file in files if re.search(r"\.so[.\d]*$", file.name))
    for file in {file.resolve() for file in libraries if file.is_file()}:
        try:
            with open_reader(file) as source:
                total.containers += read_fatbin(Elf(source).section(".nv_fatbin")).containers
        except Damaged as error:
            raise BadInput(f"{file} is damaged: {error}.", "Install it again.") from error
    return total


def _from_catalogue(tools: Sequence[Tool], cards: Sequence[str]) -> Iterator[Finding]:
    for tool in (tool for tool in tools if "capabilities" in tool.accepts):
        allowed = tool.accepts["capabilities"]
        for card in (card for card in cards if Version(card) not in allowed):
            cause = f"It runs with {tool}, which serves capabilities {allowed}, not {card}."
            yield Finding("library-lacks-card", "error", cause, _ANOTHER)


def _from_metadata(distribution: Distribution) -> Iterator[Finding]:
    least = distribution.contents.least_cudnn
    for limit in distribution.catalog.limits:
        allowed = limit.needs.get("capabilities")
        if least and allowed and set(limit.when) == {"cudnn"} and least in limit.when["cudnn"]:
            for card in (
                capability
                for capability in distribution.target.capabilities
                if Version(capability) not in allowed
            ):
                cause = f"It needs cuDNN {least} or later, so capability {card} cannot convolve."
                cause = f"{cause} {limit.because}".strip()
                yield Finding("library-lacks-card", "error", cause, _ANOTHER)
