"""Turns the words for a card, or a pasted table of nvidia-smi's, into Cards."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from tfrevive.core.errors import BadInput, suggest
from tfrevive.machine.card_names import find_models, similar_names, vendor_of
from tfrevive.machine.cards import alike
from tfrevive.machine.models import known_capabilities, known_models
from tfrevive.machine.profile import Card, Profile

_ROW = re.compile(
    r"(?:^|\|) ?\d{1,2}\.? (?P<name>[^|\n]{1,60}?)(?: (?:On|Off|N/A|WDDM|TCC|MCDM|ERR!))?"
    r" ?\| ?[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}"
    r"(?:[^|]*\|[^|]*\|[^|]{0,20}\|[^|]*\|[^|/]*/ ?(?P<memory>[1-9]\d{0,6}) ?Mi?B)?",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_DRIVER = re.compile(
    r"\bdriver(?: version)? ?:? ?(\d{3}\.\d{1,3}(?:\.\d{1,3})?)\b", re.IGNORECASE | re.ASCII
)
_OTHER_VERSIONS = re.compile(r"\b(?:NVIDIA-SMI|CUDA Version ?:?) ?\d[\d.]*", re.IGNORECASE)
_EDGE = re.compile(r"\||\+[-=]{3}|[-=]{3}\+")
# The date above the table, and the prompt, whose host and folder can have any name.
_ABOVE = re.compile(r"^.*(\d\d:\d\d:\d\d \d{4}|[$#>%!] ?nvidia-smi\S*) ?$", re.MULTILINE)

LIST_IDS = "lspci -nn -d 10de:"
_CAPABILITY = re.compile(
    r"(?:(?:(?:compute|capability|cc|sm)[ _:]*)+|(?=\d+\.))(?P<major>\d\d?)\.?(?P<minor>\d)",
    re.IGNORECASE | re.ASCII,
)
_A_MODEL = re.compile(r"\d|iris|fury|hd graphics|integrated graphics", re.IGNORECASE)


class Row(NamedTuple):
    name: str
    """It ends in three dots where the column was too narrow."""
    memory_mb: int | None


@dataclass(frozen=True)
class SmiTable:
    rows: list[Row]
    driver: str | None
    windows: bool


def read_table(text: str) -> tuple[SmiTable, str]:
    """What the text has of a table, which may be nothing, and the text around it."""
    tidy = re.sub(r"[ \t]+", " ", text)
    rows = [
        Row(row["name"].strip(), int(row["memory"]) if row["memory"] else None)
        for row in _ROW.finditer(tidy)
    ]
    driver = _DRIVER.search(tidy)
    windows = bool(rows and re.search(r"\b(WDDM|TCC|MCDM)\b", tidy))
    edges = list(_EDGE.finditer(tidy))
    if rows or (edges and "Bus-Id" in tidy):
        text = _ABOVE.sub("", f"{tidy[: edges[0].start()]}\n{tidy[edges[-1].end() :]}")
    rest = _OTHER_VERSIONS.sub(" ", _DRIVER.sub(" ", text))
    return SmiTable(rows, driver[1] if driver else None, windows), rest


def list_ids(profile: Profile) -> str:
    """The command that shows the PCI ids of that machine's NVIDIA cards."""
    if profile.wsl or profile.system == "Windows":
        return "nvidia-smi --query-gpu=pci.device_id --format=csv,noheader"
    return "system_profiler SPDisplaysDataType" if profile.system == "Darwin" else LIST_IDS


def names_a_card(text: str) -> bool:
    """Whether `text` is meant as a card, even a misspelt one."""
    vendor = vendor_of(text)
    by_maker = vendor == "nvidia" or (vendor and _A_MODEL.search(text))
    return bool(by_maker or _CAPABILITY.fullmatch(text) or find_models(text))


def named_card(name: str) -> Card:
    if match := _CAPABILITY.fullmatch(name):
        number = f"{match['major']}.{match['minor']}"
        if number not in known_capabilities():
            cure = suggest(number, known_capabilities())
            raise BadInput(f"No listed card has compute capability {number}.", cure)
        return Card(vendor="nvidia", name="NVIDIA card", capability=number)
    if card := _listed(name):
        return card
    # These makers' cards are judged by their driver, so an unlisted one can still be advised on.
    if (vendor := vendor_of(name)) in ("amd", "intel") and _A_MODEL.search(name):
        return Card(vendor=vendor, name=name)
    if re.fullmatch(r"[0-9a-fA-F]{4}:[0-9a-fA-F]{4}", name):
        raise BadInput(
            f"No listed NVIDIA or AMD card has the PCI id {name}.",
            "Give the card's name instead, or its compute capability, such as 3.5.",
        )
    guesses = similar_names(name)
    raise BadInput(
        f"No card is known as '{name}'.",
        (f"Did you mean one of these? {'; '.join(guesses)}.\n" if guesses else "")
        + f"Give its PCI id instead, such as 10de:119f from `{LIST_IDS}`."
        " NVIDIA's cards before the GeForce 8 have no CUDA and are not listed.",
    )


def reported_card(row: Row) -> Card:
    """The driver has seen it, so it is a card even if its name is cut short or too new."""
    name = row.name if vendor_of(row.name) == "nvidia" else f"NVIDIA {row.name}"
    return replace(_listed(name) or Card(vendor="nvidia", name=name), memory_mb=row.memory_mb)


def as_in_a_mac(name: str, mac: str) -> str:
    """With the M that people leave off the notebook chips in MacBooks and iMacs."""
    if not (match := re.search(r"(?i)(?:(gtx?)[ -]?)?(?<!\d)(\d{3})\b(?![ -]?(m|ti))", name)):
        return name
    series, number = (match[1] or "GTX?").upper(), match[2]
    names = "\n".join(model.name for model in known_models().values())
    fitted = re.search(rf"GeForce {series} {number}MX?(?= Mac Edition)", names)
    # A Mac Pro or a PC with macOS can hold the desktop card, if there is one.
    desktop = re.search(rf"GeForce {series} {number}\b", names)
    built_in = re.search("book|imac|mbp", mac)
    return fitted[0] if fitted and (built_in or not desktop) else name


def _listed(name: str) -> Card | None:
    if not (models := find_models(name)):
        return None
    first = models[0]
    if not alike(models):
        vendors = {model.vendor for model in models}
        return Card(vendor="nvidia" if "nvidia" in vendors else first.vendor, name=name)
    pci_id = first.pci_id if len(models) == 1 else None
    same = alike([first, *find_models(first.name)]) and len({m.name for m in models}) < 4
    renamed = pci_id or (same and not name.endswith("..."))
    return Card(vendor=first.vendor, name=first.name if renamed else name, pci_id=pci_id)
