"""A Profile as a TOML file for people to edit and share. See docs/reference/formats.md."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import TypeVar, get_args

from tfrevive.core.console import printable
from tfrevive.core.errors import BadInput, suggest
from tfrevive.core.table import Table, parse_toml, read_toml
from tfrevive.machine.card_names import find_models, vendor_of
from tfrevive.machine.march import linux_flags
from tfrevive.machine.profile import PCI_VENDORS, Card, DeviceType, OpenClDevice, Profile, Vendor

FORMAT = 1
HEADING = "# A machine, as described by `tf-revive profile`. Give this file to --profile."
# These describe a moment or a builder, and a profile describes where a wheel will run.
_NOT_STORED = ("available_mb", "missing_programs", "missing_libraries")
_SYSTEMS = {"linux": "Linux", "darwin": "Darwin", "macos": "Darwin", "windows": "Windows"}
_VERSION = r"\d{1,5}(\.\d{1,5}){0,3}"

Word = TypeVar("Word", bound=str)


def profile_text(profile: Profile) -> str:
    values = {key: value for key, value in asdict(profile).items() if key not in _NOT_STORED}
    values["cpu_flags"] = " ".join(sorted(profile.cpu_flags))
    # Earlier releases refuse a key that they do not know.
    values |= {key: values[key] or None for key in ("wsl", "open_module")}
    # An empty list stays above the tables, where it tells "none" from "unknown".
    tables = {key: values.pop(key) for key in ("cards", "opencl") if values[key]}
    lines = [HEADING, f"format = {FORMAT}", *_assignments(values)]
    for key, entries in tables.items():
        for entry in entries:
            lines += ["", f"[[{_dashed(key)}]]", *_assignments(entry)]
    return "\n".join(lines) + "\n"


def _assignments(values: Mapping[str, object]) -> Iterator[str]:
    for key, value in values.items():
        if value is not None:
            safe = printable(value) if isinstance(value, str) else value
            yield f"{_dashed(key)} = {json.dumps(safe, ensure_ascii=False)}"


def read_profile(path: Path, text: str | None = None) -> Profile:
    """`text` is given if the profile is only a part of that file."""
    top = read_toml(path) if text is None else parse_toml(text, path)
    if not {"system", "cpu-flags", "cards"} & top.values.keys():
        raise BadInput(
            f"{path} is not a profile.",
            "Run `invoke profile` on the machine that will use the wheel, and give that file.",
        )
    top.allow(["format", *(key for key in _keys(Profile) if key not in map(_dashed, _NOT_STORED))])
    architecture = top.need("architecture", str).strip().lower()
    return Profile(
        system=_choice(top, "system", _SYSTEMS),
        architecture="x86_64" if architecture in ("amd64", "x86-64", "x64") else architecture,
        glibc=_version(top, "glibc", "2.27"),
        glibcxx=_version(top, "glibcxx", "3.4.25"),
        cpu_flags=_flags(top),
        cores=_count(top, "cores"),
        memory_mb=_count(top, "memory-mb"),
        macos=_version(top, "macos", "10.12.6"),
        xcode=_version(top, "xcode", "8.2.1"),
        cpu=top.get("cpu", str),
        cards=tuple(map(_card, _entries(top, "cards"))),
        driver=_version(top, "driver", "470.256.02"),
        open_module=bool(top.get("open-module", bool)),
        secure_boot=top.get("secure-boot", bool),
        wsl=bool(top.get("wsl", bool)),
        opencl=tuple(map(_device, _entries(top, "opencl"))) if "opencl" in top else None,
    )


def _card(entry: Table) -> Card:
    entry.allow(_keys(Card))
    if not (name := " ".join(entry.need("name", str).split())):
        raise entry.mistake("name", "is empty", 'Write the card\'s name, such as "Quadro K600".')
    pci_id = capability = None
    if "pci-id" in entry:
        cure = 'Write it as `lspci -nn` does: "10de:119f".'
        pci_id = entry.matching("pci-id", r"(?i)[0-9a-f]{4}:[0-9a-f]{4}", cure).lower()
    if "capability" in entry:
        cure = 'Write it as major.minor, such as "3.0", or leave it out.'
        capability = entry.matching("capability", r"[1-9]\d?\.\d", cure)
    vendor = PCI_VENDORS.get(pci_id[:4]) if pci_id else _maker(name)
    if "vendor" in entry or not vendor:
        vendor = _choice(entry, "vendor", {word: word for word in get_args(Vendor)})
    if pci_id and PCI_VENDORS.get(pci_id[:4]) != vendor:
        raise entry.mistake("pci-id", f"is {pci_id!r}, not an id of {vendor}", "Correct either.")
    return Card(
        vendor=vendor,
        name=name,
        pci_id=pci_id,
        capability=capability,
        memory_mb=_count(entry, "memory-mb") if "memory-mb" in entry else None,
        kernel_driver=entry.get("kernel-driver", str),
    )


def _maker(name: str) -> Vendor | None:
    if vendor := vendor_of(name):
        return vendor
    makers = {model.vendor for model in find_models(name)}
    return makers.pop() if len(makers) == 1 else None


def _device(entry: Table) -> OpenClDevice:
    entry.allow(_keys(OpenClDevice))
    return OpenClDevice(
        name=entry.need("name", str),
        platform=entry.get("platform", str) or "",
        type=_choice(entry, "type", {word: word for word in get_args(DeviceType)}),
        spir=entry.need("spir", bool),
    )


def _entries(top: Table, key: str) -> Iterator[Table]:
    entries = top.values.get(key, [])
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise top.mistake(key, "is not a list of tables", f"Start each with a line [[{key}]].")
    for number, entry in enumerate(entries, 1):
        yield Table(entry, top.file, f"{key}[{number}]")


def _flags(top: Table) -> frozenset[str]:
    listed = isinstance(top.values.get("cpu-flags"), list)
    text = " ".join(top.texts("cpu-flags")) if listed else top.need("cpu-flags", str)
    return linux_flags(text)


def _version(table: Table, key: str, example: str) -> str | None:
    cure = f'Write a version, such as "{example}", or leave it out.'
    return table.matching(key, _VERSION, cure) if key in table else None


def _count(table: Table, key: str) -> int:
    if not 0 < (number := table.need(key, int)) < 1 << 31:
        raise table.mistake(key, f"is {number}", "Write a whole number from 1 to 2147483647.")
    return number


def _choice(table: Table, key: str, choices: Mapping[str, Word]) -> Word:
    text = table.need(key, str)
    if (word := text.strip().lower()) not in choices:
        raise table.mistake(key, f"is {text!r}", suggest(text, choices))
    return choices[word]


def _keys(shape: type) -> list[str]:
    return [_dashed(field.name) for field in fields(shape)]


def _dashed(name: str) -> str:
    return name.replace("_", "-")
