"""Reads a Mac. Written from published output of these programs; it has never run on one."""

import platform
import re
from dataclasses import replace

from tfrevive.core.errors import Finding
from tfrevive.machine.card_names import vendor_of
from tfrevive.machine.profile import PCI_VENDORS, Card, Profile
from tfrevive.machine.queries import Unanswered, ask

_LINUX_SPELLINGS = {
    "sse3": "pni",
    # macOS does not list XSAVEOPT, which every Intel CPU with AVX has.
    "avx1_0": "avx xsaveopt",
    "lahf": "lahf_lm",
    "lzcnt": "abm",
    "rdwrfsgs": "fsgsbase",
    "clfsopt": "clflushopt",
}


def with_mac_details(profile: Profile) -> Profile:
    cpu = _answer("sysctl", "machdep.cpu")
    name = re.search(r"^machdep\.cpu\.brand_string: *(.+)", cpu, re.MULTILINE)
    listed = " ".join(re.findall(r"^machdep\.cpu\.\w*features: *(.*)", cpu, re.MULTILINE))
    words = listed.lower().replace(".", "_").split()
    return replace(
        profile,
        cpu=name[1].strip() if name else None,
        cpu_flags=frozenset(" ".join(_LINUX_SPELLINGS.get(word, word) for word in words).split()),
        macos=platform.mac_ver()[0] or None,
        xcode=_xcode(),
    )


def mac_cards() -> tuple[list[Card], list[Finding]]:
    try:
        listing = ask("system_profiler", "SPDisplaysDataType")
    except Unanswered as reason:
        cure = "Name the card instead, with `invoke doctor --gpu NAME`."
        return [], [Finding("system-profiler", "warning", str(reason), cure)]
    return list(filter(None, map(_card, listing.split("Chipset Model:")[1:]))), []


def _card(block: str) -> Card | None:
    name = block.partition("\n")[0].strip()
    if not (vendor := vendor_of(name)):
        return None
    maker = next(number for number, known in PCI_VENDORS.items() if known == vendor)
    device = re.search(r"Device ID: 0x([0-9a-f]{4})", block)
    memory = re.search(r"VRAM.*: ([1-9]\d*) ([MG])B", block)
    return Card(
        vendor=vendor,
        name=name,
        pci_id=f"{maker}:{device[1]}" if device else None,
        memory_mb=int(memory[1]) * (1024 if memory[2] == "G" else 1) if memory else None,
    )


def _xcode() -> str | None:
    # With no developer tools, xcodebuild would open a window that offers to install them.
    if not _answer("xcode-select", "--print-path"):
        return None
    match = re.search(r"^Xcode (\d+(\.\d+)*)", _answer("xcodebuild", "-version"), re.MULTILINE)
    if not match:
        receipt = _answer("pkgutil", "--pkg-info=com.apple.pkg.CLTools_Executables")
        match = re.search(r"^version: (\d+\.\d+(\.[1-9]\d*)?)", receipt, re.MULTILINE)
    return match[1] if match else None


def _answer(program: str, *arguments: str) -> str:
    try:
        return ask(program, *arguments)
    except Unanswered:
        return ""
