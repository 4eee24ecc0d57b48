"""What `install` does about a card that is wrong, busy or changed.

The cards are virtual, and the wheel is a stand-in. test_retarget.py has the real one.
"""

import json
import platform
import sys
from itertools import combinations

import pytest

from tests.integration.virtual_card.stand_in import SEEN, card_wheel
from tests.support.command import INVOKE, call
from tests.support.needs import program
from tests.virtual_card.machine import Card, VirtualMachine
from tfrevive.runtime.choice import Choice
from tfrevive.runtime.driver import OPENCL_DEVICES, hide_only
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows.environment import InstallOptions

GOOD, WRONG = Card(), Card(defect="wrong")


class Owner:
    def __init__(self, folder):
        self.folder, self.into = folder, folder / "my env"
        self.wheel = self.make_wheel("1")

    def make_wheel(self, version):
        return card_wheel(self.folder / "dist/demo", version)

    def has(self, *cards, **machine):
        self.machine = VirtualMachine(self.folder / "machine", *cards, **machine)
        return self

    def install(self, expect, **variables):
        flags = ["--target=demo", "--set=capabilities=3.0", f"--set=python={sys.executable}"]
        env = self.machine.variables | variables
        argv = [*INVOKE, "install", f"--into={self.into}", "--offline", *flags]
        done = call(*argv, cwd=self.folder, env=env, expect=expect)
        assert ("Ready." in done.stdout) == (expect == 0)
        return done.stdout + done.stderr

    def python(self, script, *flags, **variables):
        argv = [self.into / "venv/bin/python", *flags, "-c", script]
        return call(*argv, cwd=self.folder, env=self.machine.variables | variables)

    def sees(self, script=SEEN, *flags, **variables):
        return json.loads(self.python(script, *flags, **variables).stdout)

    @property
    def report(self):
        return self.into / "card-report.json"


@pytest.fixture
def owner(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return Owner(tmp_path)


@pytest.mark.parametrize("defect", ["wrong", "crashes"])
def test_a_card_that_fails_is_hidden_until_it_passes(owner, defect):
    said = owner.has(Card(defect=defect)).install(expect=1)
    assert "Virtual card (3.0) failed its checks, so it is hidden" in said
    assert "To check again" in said
    assert "failed its checks, so TensorFlow cannot see it" in owner.python(SEEN).stderr
    assert owner.sees() == []
    assert owner.python("pass").stderr == ""

    # Neither looking away nor a check that cannot run is a pass.
    assert "has not passed them since" in owner.install(expect=1, CUDA_VISIBLE_DEVICES="")
    owner.has(Card(defect="busy")).install(expect=1)
    assert owner.has(GOOD).sees() == []

    assert "hidden" not in owner.install(expect=0)
    assert (owner.sees(), owner.python(SEEN).stderr) == ([0], "")


def test_other_cards_stay_however_python_is_started(owner):
    owner.has(GOOD, WRONG, Card("3.5")).install(expect=1)
    assert owner.sees() == owner.sees(SEEN, "-I") == [0, 2]
    for chosen, seen in {"1": [], "2,1,0": [2, 0], "GPU-22,GPU-33": [2], "": []}.items():
        assert owner.sees(CUDA_VISIBLE_DEVICES=chosen) == seen
        setting = f"import os; os.environ['CUDA_VISIBLE_DEVICES'] = {chosen!r}"
        assert owner.sees(f"{setting}; {SEEN}") == seen
        assert owner.sees(f"import tfrevive_demo; {setting}; {SEEN}") == seen
    dropped = f"import os, tfrevive_demo; del os.environ['CUDA_VISIBLE_DEVICES']; {SEEN}"
    assert owner.sees(dropped, CUDA_VISIBLE_DEVICES="0") == [0, 2]
    spawn = f"subprocess.run([sys.executable, '-c', {SEEN!r}])"
    assert owner.sees(f"import subprocess, sys, tfrevive_demo; {spawn}") == [0, 2]

    # It has been taken out.
    owner.has(GOOD).install(expect=0)
    (owner.into / "hidden-cards/cards.json").write_text("{")
    assert owner.sees() == []
    assert "cards.json is damaged" in owner.install(expect=2)


@pytest.mark.parametrize(
    ("card", "why"),
    [(Card(defect="busy"), "The card is busy"), (Card(free_mb=0), "too little free memory")],
)
def test_a_check_that_could_not_run_hides_nothing_and_is_no_pass(owner, card, why):
    said = owner.has(card).install(expect=1)
    assert why in said
    assert "hidden" not in said
    assert owner.sees() == [0]
    assert not owner.report.exists()


def test_the_earlier_tensorflow_stays_and_loses_the_wrong_card_too(owner):
    owner.has(GOOD).install(expect=0)
    # An earlier release wrote none of these.
    for file in owner.into.glob("venv/lib/*/site-packages/tf-revive-*card*.pth"):
        file.unlink()
    owner.make_wheel("2")
    said = owner.has(WRONG).install(expect=1)
    assert "The earlier TensorFlow stays" in said
    assert "so it is hidden" in said
    assert list(owner.into.glob("venv/lib/*/site-packages/tfrevive_demo-1.dist-info"))
    assert owner.sees() == []


def test_a_card_that_no_driver_offers_is_not_ready(owner):
    (owner.has(GOOD).machine.folder / "libcuda.so.1").unlink()
    assert "Virtual card: NVIDIA's driver is not installed" in owner.install(expect=1)


def test_the_report_says_what_happened_and_nothing_private(owner):
    assert str(owner.report) in owner.has(GOOD, Card("3.7", "crashes")).install(expect=1)
    text = owner.report.read_text()
    report = json.loads(text)
    assert (report["format"], report["real"], report["driver"]) == (1, False, "470.256.02")
    verdicts = [(card["capability"], card["verdict"]) for card in report["cards"]]
    assert verdicts == [("3.0", "passed"), ("3.7", "wrong")]
    assert report["cards"][0]["checks"][0]["status"] == "simulated"
    assert "this card was told to crash" in text
    for private in (str(owner.folder), owner.into.name, platform.node(), "1111", "2222"):
        assert private not in text


def test_the_card_gives_memory_as_it_is_needed_unless_the_user_says_otherwise(owner):
    owner.has(GOOD).install(expect=0)
    script = "import os; print(os.environ['TF_FORCE_GPU_ALLOW_GROWTH'])"
    assert owner.sees(script) is True
    assert owner.sees(script, TF_FORCE_GPU_ALLOW_GROWTH="false") is False


def test_a_wrong_opencl_device_is_hidden_from_the_real_opencl(owner):
    owner.has(GOOD).install(expect=0)
    script = f"import os, tfrevive_demo; os.system('{program('clinfo')} --list')"
    assert "Device" in owner.python(script).stdout
    hide_only([OPENCL_DEVICES], owner.into)
    assert "Device" not in owner.python(script).stdout


def test_a_change_of_card_driver_or_choice_is_another_installation(owner, cache, monkeypatch):
    choice = Choice(folder=str(owner.into), wheel=owner.wheel.name)

    def recipe(*cards, visible=None, **machine):
        with monkeypatch.context() as patch:
            variables = owner.has(*cards, **machine).machine.variables
            for name, value in {**variables, "CUDA_VISIBLE_DEVICES": visible}.items():
                if value is not None:
                    patch.setenv(name, value)
            return InstallOptions(owner.into, cache, Sources()).recipe(choice)

    recipes = [
        recipe(GOOD),
        recipe(Card("3.5")),
        recipe(GOOD, GOOD),
        recipe(GOOD, driver="418.226.00"),
        recipe(GOOD, visible=""),
        recipe(GOOD, GOOD, visible="0"),
        recipe(GOOD, GOOD, visible="1"),
    ]
    assert all(one != other for one, other in combinations(recipes, 2))
    assert recipe(GOOD) == recipes[0]
