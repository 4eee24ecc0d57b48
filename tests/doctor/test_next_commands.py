"""Every build that doctor advises is one that `plan` accepts."""

import json
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.plans import MACHINE
from tfrevive.catalog.load import load_catalog
from tfrevive.cli import options
from tfrevive.cli.doctor import doctor as run_doctor
from tfrevive.cli.options import Options
from tfrevive.core.findings import errors_in
from tfrevive.machine.described import Patient
from tfrevive.machine.models import known_capabilities
from tfrevive.machine.profile import Card
from tfrevive.machine.profile_file import profile_text, read_profile
from tfrevive.plan.profile_rules import check_run_profile, runs_on
from tfrevive.workflows import doctor, plan

PROFILES = Path(__file__).with_name("profiles")
CATALOG = load_catalog()
NO_AVX = read_profile(PROFILES / "quadro-k600-no-avx.toml")


@pytest.fixture
def plans(monkeypatch, capsys):
    """The plan of each build command in doctor's report, wherever in it the command is."""
    for module in (doctor, plan):
        monkeypatch.setattr(module, "this_machine", lambda: MACHINE)
    monkeypatch.setattr(options, "load_catalog", lambda file: CATALOG)

    def advised(profile=None, gpu=None, cpu=None):
        run_doctor(Options(profile=profile and str(profile), cpu=cpu), gpu, True)
        report = json.loads(capsys.readouterr().out)
        for finding in report["findings"]:
            if quick := shlex.split(finding["cure"].partition("To try it:")[2]):
                assert errors_in(parsed(quick[2:]).retarget_plan().findings) == []
        found = [parsed(words[2:]).plan() for words in report["commands"] if words[1] == "build"]
        assert [finding for plan in found for finding in errors_in(plan.findings)] == []
        return [plan.target for plan in found]

    return advised


def parsed(words):
    pairs = [
        (flag.removeprefix("--"), text) for flag, text in zip(words[::2], words[1::2], strict=True)
    ]
    return Options(**{**dict(pairs), "set": [text for flag, text in pairs if flag == "set"]})


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("gtx-780m-laptop", [("cc30", "haswell")]),
        ("quadro-k600-no-avx", [("cc30", "nehalem")]),
        ("radeon-r9-290", [("sycl", "nehalem")]),
        ("gt-650m-mac", [("macos-cc30", "ivybridge")]),
        ("tesla-k80", []),
        ("fermi-gtx-580", []),
    ],
)
def test_the_six_machines(plans, name, expected):
    assert [(target.name, target.march) for target in plans(PROFILES / f"{name}.toml")] == expected


@pytest.mark.parametrize("capability", known_capabilities())
def test_every_capability_without_avx(plans, capability, tmp_path, monkeypatch):
    machine = replace(NO_AVX, cards=(Card(vendor="nvidia", name="GPU", capability=capability),))
    (tmp_path / "p.toml").write_text(profile_text(machine))
    monkeypatch.setattr(doctor, "this_patient", lambda: Patient("machine", machine))
    (carried,), (direct,) = plans(tmp_path / "p.toml"), plans()
    for target in (carried, direct):
        assert errors_in(check_run_profile(target, machine)) == []
        assert (target.backend == "cuda") == (3.0 <= float(capability) <= 9.0)
    assert (carried.name, carried.capabilities) == (direct.name, direct.capabilities)


@pytest.mark.parametrize("capability", ["3.0", "3.5", "3.7", "5.2", "6.1", "8.9"])
def test_a_card_that_is_elsewhere(plans, capability):
    (target,) = plans(gpu=capability, cpu="no AVX")
    assert runs_on(target.capabilities, capability)
    assert target.march == "x86-64"
