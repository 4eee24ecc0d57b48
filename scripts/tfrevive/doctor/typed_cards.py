"""Turns the words for a card into a Card, or says why they name none."""

import re
from dataclasses import replace

from tfrevive.core.errors import BadInput, suggest
from tfrevive.machine.card_names import find_models, similar_names, vendor_of
from tfrevive.machine.cards import alike
from tfrevive.machine.chips import known_capabilities
from tfrevive.machine.models import known_models
from tfrevive.machine.profile import Card, Profile
from tfrevive.machine.smi_table import Row

LIST_IDS = "lspci -nn -d 10de:"
_CAPABILITY = re.compile(
    r"(?:(?:(?:compute|capability|cc|sm)[ _:]*)+|(?=\d+\.))(?P<major>\d\d?)\.?(?P<minor>\d)",
    re.IGNORECASE | re.ASCII,
)
_A_MODEL = re.compile(r"\d|iris|fury|hd graphics|integrated graphics", re.IGNORECASE)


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
