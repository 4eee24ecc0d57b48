"""The cards that failed their checks in an environment, and that its TensorFlow must not see.

They are listed in a folder beside the virtualenv. So the list outlives the virtualenv, and does not
apply to a draft, in which the cards are checked again.
"""

from collections.abc import Iterable
from pathlib import Path

from tfrevive.core.errors import BadInput
from tfrevive.core.files import json_bytes, read_json
from tfrevive.core.ownership import make_way, replace_file
from tfrevive.runtime.driver import SCRIPTS, ShownCard
from tfrevive.runtime.start_up import add_at_start_up

FORMAT = 1
FOLDER, LIST = "hidden-cards", "cards.json"
OPENCL_DEVICES = ShownCard("opencl", "SYCL device", "")
_HIDING = (
    f"import os, sys; folder = os.path.realpath(sys.prefix + '/../{FOLDER}');"
    f" os.path.exists(folder + '/{LIST}') and"
    " (sys.path.append(folder), __import__('tf_revive_hide_cards'))"
)
# Otherwise TensorFlow takes nearly all of a card's memory at once, and starves the screen.
_GROWTH = "import os; os.environ.setdefault('TF_FORCE_GPU_ALLOW_GROWTH', 'true')"


def prepare_for_cards(packages: Path) -> None:
    """Python runs these lines as it starts, so they need no `activate`."""
    add_at_start_up(packages / "tf-revive-hidden-cards.pth", _HIDING)
    add_at_start_up(packages / "tf-revive-card-memory.pth", _GROWTH)


def hidden_in(into: Path) -> list[ShownCard]:
    file = into / FOLDER / LIST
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
    entries = {it.id: {"id": it.id, "name": it.name, "capability": it.capability} for it in cards}
    folder = into / FOLDER
    if not entries:
        make_way(folder / LIST)
        return
    folder.mkdir(exist_ok=True)
    for script in SCRIPTS.glob("*_cards.py"):
        replace_file(folder / script.name, script.read_bytes())
    replace_file(folder / LIST, json_bytes({"format": FORMAT, "cards": [*entries.values()]}))


def _is_card(entry: object) -> bool:
    keys = ("id", "name", "capability")
    return isinstance(entry, dict) and all(isinstance(entry.get(key), str) for key in keys)
