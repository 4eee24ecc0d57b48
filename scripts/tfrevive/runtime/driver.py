"""NVIDIA's driver, the cards that it shows, and those that an environment hides for failing.

Hidden cards are listed in a folder beside the virtualenv. So the list outlives the virtualenv, and
does not apply to a draft, in which the cards are checked again.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tfrevive.core.errors import BadInput
from tfrevive.core.files import json_bytes, read_json
from tfrevive.core.ownership import make_way, replace_file
from tfrevive.core.process import clean_environment, run
from tfrevive.machine.linux_devices import survey_cards
from tfrevive.machine.profile import Card
from tfrevive.machine.queries import PATIENCE_SECONDS
from tfrevive.runtime.start_up import add_at_start_up

SCRIPTS = Path(__file__).with_name("inside")
DRIVER = "libcuda.so.1"
VISIBLE, ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"

FORMAT = 1
HIDDEN_FOLDER, HIDDEN_LIST = "hidden-cards", "cards.json"
_HIDING = (
    f"import os, sys; folder = os.path.realpath(sys.prefix + '/../{HIDDEN_FOLDER}');"
    f" os.path.exists(folder + '/{HIDDEN_LIST}') and"
    " (sys.path.append(folder), __import__('tf_revive_hide_cards'))"
)
# Otherwise TensorFlow takes nearly all of a card's memory at once, and starves the screen.
_GROWTH = "import os; os.environ.setdefault('TF_FORCE_GPU_ALLOW_GROWTH', 'true')"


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


OPENCL_DEVICES = ShownCard("opencl", "SYCL device", "")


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
    is_missing: bool = False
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
        is_missing=answer.get("is_missing", False),
        is_virtual=answer.get("is_virtual", False),
        installed=[card for card in survey.cards if card.vendor == "nvidia"],
    )


def prepare_for_cards(packages: Path) -> None:
    """Python runs these lines as it starts, so they need no `activate`."""
    add_at_start_up(packages / "tf-revive-hidden-cards.pth", _HIDING)
    add_at_start_up(packages / "tf-revive-card-memory.pth", _GROWTH)


def hidden_in(into: Path) -> list[ShownCard]:
    file = into / HIDDEN_FOLDER / HIDDEN_LIST
    match read_json(file):
        case {"format": 1, "cards": list(cards)} if all(map(_is_card, cards)):
            return [ShownCard(card["id"], card["name"], card["capability"]) for card in cards]
    if file.exists():
        raise BadInput(
            f"{file} is damaged, or is from a later tf-revive.",
            "Delete it, and run this again with every card visible, so that each is checked anew.",
        )
    return []


def hide_only(cards: Iterable[ShownCard], into: Path) -> None:
    entries = {
        card.id: {"id": card.id, "name": card.name, "capability": card.capability} for card in cards
    }
    folder = into / HIDDEN_FOLDER
    if not entries:
        make_way(folder / HIDDEN_LIST)
        return
    folder.mkdir(exist_ok=True)
    for script in SCRIPTS.glob("*_cards.py"):
        replace_file(folder / script.name, script.read_bytes())
    replace_file(folder / HIDDEN_LIST, json_bytes({"format": FORMAT, "cards": [*entries.values()]}))


def _is_card(entry: object) -> bool:
    keys = ("id", "name", "capability")
    return isinstance(entry, dict) and all(isinstance(entry.get(key), str) for key in keys)
