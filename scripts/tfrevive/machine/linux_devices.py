"""Finds a Linux machine's GPUs: on the PCI bus, and from NVIDIA's driver and OpenCL."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tfrevive.core.errors import Finding, Severity
from tfrevive.machine.cards import capability_of
from tfrevive.machine.models import known_models
from tfrevive.machine.profile import PCI_VENDORS, Card, DeviceType, OpenClDevice
from tfrevive.machine.queries import NotInstalled, TimedOut, Unanswered, ask, file_text

BANNER = "proc/driver/nvidia/version"
DISPLAY_CLASS = "0x03"
# Windows lends it to WSL, in a folder that sudo and ssh leave off the PATH.
WSL_SMI = "usr/lib/wsl/lib/nvidia-smi"
_FIELDS = "pci.bus_id,pci.device_id,driver_version,memory.total,name"
_ROW = re.compile(
    r"^[0-9a-f]*(?P<address>[0-9a-f]{4}:\S+), 0x(?P<device>[0-9a-f]{4})10de,"
    r" (?P<driver>\d+(\.\d+)+), (?:(?P<memory>[1-9]\d*)|[^,]*), (?P<name>[^,\n]+?)"
    r"(, (?:(?P<capability>[1-9]\d?\.\d)|[^,\n]*))?\r?$",
    re.MULTILINE | re.IGNORECASE,
)

# Such as "[AMD/0]  CL_DEVICE_NAME  Hawaii". A star in place of the number marks the platform.
_LINE = re.compile(r"^\[[^]\n]*/(\d+|\*)\][ \t]+(CL_\w+)[ \t]*(.*)", re.MULTILINE)


class Survey(NamedTuple):
    cards: list[Card]
    driver: str | None
    findings: list[Finding]


def survey_cards(root: Path) -> Survey:
    cards = _on_the_bus(root)
    loaded = re.search(r"^NVRM version:.*? (\d+(\.\d+)+)\s", file_text(root / BANNER))
    driver = loaded[1] if loaded else None
    try:
        rows = _ask_driver(root)
    except Unanswered as reason:
        expected = bool(driver) or any(card.vendor == "nvidia" for card in cards.values())
        return Survey(_completed(cards), driver, [_silence(reason, expected)])
    for row in rows:
        cards[row["address"].lower()] = Card(
            vendor="nvidia",
            name=row["name"],
            pci_id=f"10de:{row['device'].lower()}",
            capability=row["capability"],
            memory_mb=int(row["memory"]) if row["memory"] else None,
            kernel_driver="nvidia",
        )
    return Survey(_completed(cards), rows[0]["driver"], [])


def has_open_module(root: Path) -> bool:
    """The loaded one counts. A module that can drive none of the cards does not stay loaded."""
    if banner := file_text(root / BANNER):
        return "Open Kernel Module" in banner
    try:
        return "GPL" in ask("modinfo", "--field=license", "nvidia")
    except Unanswered:
        return False


def _completed(cards: dict[str, Card]) -> list[Card]:
    return [replace(card, capability=capability_of(card)) for card in cards.values()]


def _on_the_bus(root: Path) -> dict[str, Card]:
    cards = {}
    for folder in sorted(root.glob("sys/bus/pci/devices/*")):
        kind, maker, device = (file_text(folder / n).strip() for n in ("class", "vendor", "device"))
        if kind.startswith(DISPLAY_CLASS) and (vendor := PCI_VENDORS.get(maker[2:])):
            pci_id, link = f"{maker[2:]}:{device[2:]}", folder / "driver"
            model, brand = known_models().get(pci_id), vendor.upper().replace("INTEL", "Intel")
            cards[folder.name] = Card(
                vendor=vendor,
                name=model.name if model else f"{brand} GPU {pci_id}",
                pci_id=pci_id,
                kernel_driver=link.readlink().name if link.is_symlink() else None,
            )
    return cards


def _ask_driver(root: Path) -> list[re.Match[str]]:
    program = str(root / WSL_SMI) if os.path.exists(root / WSL_SMI) else "nvidia-smi"

    def query(fields: str) -> str:
        return ask(program, f"--query-gpu={fields}", "--format=csv,noheader,nounits")

    try:
        listing = query(f"{_FIELDS},compute_cap")
    except TimedOut:
        raise
    except Unanswered:
        # Old drivers refuse the whole query over the one field that they lack.
        listing = query(_FIELDS)
    if rows := list(_ROW.finditer(listing)):
        return rows
    raise Unanswered(f'nvidia-smi listed no card: "{" ".join(listing.split())[:240]}"')


def _silence(reason: Unanswered, expected: bool) -> Finding:
    if isinstance(reason, NotInstalled):
        if not expected:
            cause = f"{reason} No NVIDIA card was seen on the PCI bus either."
            return Finding("nvidia-smi-missing", "info", cause)
        cure = "It comes with NVIDIA's driver. The cards were read from the PCI bus instead."
        return Finding("nvidia-smi-missing", "warning", str(reason), cure)
    cure = "Only the PCI bus was read. `sudo dmesg | grep NVRM` shows what the driver objects to."
    if "version mismatch" in str(reason):
        cure = "The driver was updated while its old module was loaded. Restart the machine."
    return Finding("nvidia-smi-failed", "warning", str(reason), cure)


def opencl_devices(matters: bool) -> tuple[tuple[OpenClDevice, ...] | None, list[Finding]]:
    """The devices, or None and the reason. `matters` says whether a card depends on OpenCL."""
    severity: Severity = "warning" if matters else "info"
    try:
        listing = ask("clinfo", "--raw")
        if "#PLATFORMS" not in listing:
            raise Unanswered("clinfo printed no list of platforms.")
    except NotInstalled as reason:
        cure = "Install it to learn whether an AMD or Intel GPU can be used through OpenCL."
        return None, [Finding("clinfo-missing", severity, str(reason), cure)]
    except Unanswered as reason:
        cure = "One of the drivers named in /etc/OpenCL/vendors may be broken. Remove or renew it."
        return None, [Finding("clinfo-failed", "warning", str(reason), cure)]
    return read_clinfo(listing), []


def read_clinfo(listing: str) -> tuple[OpenClDevice, ...]:
    # Two platforms can share a prefix, so they are told apart by their order.
    platforms = [""]
    devices: dict[tuple[int, str], dict[str, str]] = defaultdict(dict)
    for number, key, value in _LINE.findall(listing):
        if key == "CL_PLATFORM_NAME":
            platforms.append(value.strip())
        elif number != "*":
            devices[len(platforms) - 1, number].setdefault(key, value.strip())
    return tuple(
        OpenClDevice(
            name=values.get("CL_DEVICE_NAME", "unnamed"),
            platform=platforms[platform],
            type=_type(values.get("CL_DEVICE_TYPE", "")),
            spir="cl_khr_spir" in values.get("CL_DEVICE_EXTENSIONS", "").split(),
        )
        for (platform, _), values in devices.items()
    )


def _type(text: str) -> DeviceType:
    return "gpu" if "GPU" in text else "cpu" if "CPU" in text else "other"
