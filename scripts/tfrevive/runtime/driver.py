"""NVIDIA's driver on this machine, and the cards that it shows to a program."""

import json
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tfrevive.core.environment import clean_environment
from tfrevive.core.process import run
from tfrevive.machine.linux_cards import survey_cards
from tfrevive.machine.profile import Card
from tfrevive.machine.queries import PATIENCE_SECONDS

SCRIPTS = Path(__file__).with_name("inside")
DRIVER = "libcuda.so.1"
VISIBLE, ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"


@dataclass(frozen=True)
class ShownCard:
    id: str
    """It tells this very card from any other, so it is private."""
    name: str
    capability: str
    choice: str = field(default="", compare=False)
    """The value of CUDA_VISIBLE_DEVICES that shows it alone."""

    def __str__(self) -> str:
        return f"{self.name} ({self.capability})" if self.capability else self.name


@dataclass(frozen=True, kw_only=True)
class Driver:
    version: str | None = None
    folders: list[str] = field(default_factory=list)
    """Containers and NixOS have the driver only on the user's LD_LIBRARY_PATH."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The user's choice and order of cards."""
    cards: list[ShownCard] = field(default_factory=list)
    problem: str = ""
    """Why it shows no card."""
    is_virtual: bool = False
    """Whether it is the tests' virtual card, whose results are never called real."""
    installed: list[Card] = field(default_factory=list)
    """The machine's NVIDIA cards, whether or not the driver shows them."""


def driver_folders() -> list[str]:
    folders = [Path(entry) for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry]
    return [
        str(folder.absolute())
        for folder in folders
        if (folder / DRIVER).exists() and folder.name != "stubs"
    ]


def ask_driver(every_card: bool = False) -> Driver:
    """With `every_card`, as if the user had not set CUDA_VISIBLE_DEVICES."""
    passed_on = (ORDER,) if every_card else (ORDER, VISIBLE)
    variables = {name: os.environ[name] for name in passed_on if name in os.environ}
    folders, survey = driver_folders(), survey_cards(Path("/"))
    result = run(
        [sys.executable, "-I", "-S", SCRIPTS / "tf_revive_list_cards.py"],
        env={**clean_environment(), **variables, "LD_LIBRARY_PATH": ":".join(folders)},
        timeout=PATIENCE_SECONDS,
    )
    # The driver can print lines of its own.
    found = re.search(r"^\{.*", result.output, re.MULTILINE)
    answer = json.loads(found[0]) if found else {}
    return Driver(
        version=survey.driver,
        folders=folders,
        variables=variables,
        cards=[ShownCard(**card) for card in answer.get("cards", ())],
        problem=answer.get("problem", "") if answer else f"NVIDIA's driver {result.ending}.",
        is_virtual=answer.get("is_virtual", False),
        installed=[card for card in survey.cards if card.vendor == "nvidia"],
    )
