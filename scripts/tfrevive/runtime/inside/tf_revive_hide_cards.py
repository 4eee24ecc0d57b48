"""Keeps the cards in cards.json from TensorFlow. An environment's Python imports this as it starts.

They are taken out of CUDA_VISIBLE_DEVICES when TensorFlow is imported, and again whenever the
program sets that variable, as many do. Only what the driver reads is changed. In `os.environ`, the
program still finds what it put there. This runs in any Python from 3.6 on.
"""

import json
import os
import subprocess
import sys
from typing import Any, Callable, Dict, Set

FOLDER = os.path.dirname(os.path.abspath(__file__))
PACKAGES = ("tensorflow", "tensorflow_core", "tfrevive_demo")
VISIBLE, ORDER = "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"
# The id that stands for the OpenCL devices, which can only be hidden all together.
OPENCL = "opencl"
PATIENCE_SECONDS = 60

really_set = os.putenv


def read_hidden() -> Dict[str, str]:
    """The name of each card, by its id."""
    with open(os.path.join(FOLDER, "cards.json"), encoding="utf-8") as file:
        return {card["id"]: card["name"] for card in json.load(file)["cards"]}


class Hider:
    def __init__(self) -> None:
        self.asked: Dict[str, str] = {}
        """The variables as the user and the program have set them."""
        self.told: Set[str] = set()
        self.started = False

    def find_spec(self, name: str, *_: Any, **__: Any) -> None:
        """As an import hook, it finds nothing. So pip and the like start as quickly as ever."""
        if name in PACKAGES and not self.started:
            self.started = True
            self.asked = dict(os.environ)
            self.hide()
            self.watch("putenv")
            self.watch("unsetenv")

    def watch(self, function: str) -> None:
        original: Callable[..., None] = getattr(os, function)

        def change(key: Any, *value: Any) -> None:
            original(key, *value)
            name = os.fsdecode(key)
            self.asked.pop(name, None)
            if value:
                self.asked[name] = os.fsdecode(value[0])
            if name in (VISIBLE, ORDER):
                self.hide()

        # Up to Python 3.8, os.environ keeps a copy of each function.
        for owner in (os, os.environ, os.environb):
            if hasattr(owner, function):
                setattr(owner, function, change)

    def hide(self) -> None:
        # If anything below goes wrong, no card is used.
        really_set(VISIBLE, "")
        try:
            hidden = read_hidden()
            script = os.path.join(FOLDER, "tf_revive_list_cards.py")
            command = [os.path.join(sys.prefix, "bin/python"), "-I", "-S", script]
            answer = subprocess.check_output(command, env=self.asked, timeout=PATIENCE_SECONDS)
            cards = json.loads(answer.splitlines()[-1]).get("cards", [])
        except (OSError, ValueError, LookupError, TypeError, subprocess.SubprocessError) as error:
            self.tell(f"every card is hidden from TensorFlow, as one of them failed ({error})")
            return
        really_set(VISIBLE, ",".join(card["choice"] for card in cards if card["id"] not in hidden))
        names = [hidden[card["id"]] for card in cards if card["id"] in hidden]
        if OPENCL in hidden:
            # OpenCL looks for its drivers in this folder, and ours has none.
            really_set("OCL_ICD_VENDORS", FOLDER)
            names.append(hidden[OPENCL])
        for name in names:
            self.tell(f"the {name} failed its checks, so TensorFlow cannot see it")

    def tell(self, what: str) -> None:
        if what not in self.told:
            self.told.add(what)
            cure = "To check again, repeat the command that installed this environment."
            print(f"tf-revive: {what}. {cure}", file=sys.stderr)


sys.meta_path.insert(0, Hider())
