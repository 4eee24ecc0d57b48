"""Every build that doctor advises is one that `plan` accepts."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.plans import on_the_model_machine
from tfrevive.core.errors import errors_in
from tfrevive.machine import described
from tfrevive.machine.models import known_capabilities
from tfrevive.machine.profile import Card
from tfrevive.machine.profile_file import profile_text, read_profile
from tfrevive.plan.profile_rules import check_run_profile, runs_on
from tfrevive.workflows import doctor
from tfrevive.workflows.options import Options

PROFILES = Path(__file__).with_name("profiles")
NO_AVX = read_profile(PROFILES / "quadro-k600-no-avx.toml")


@pytest.fixture
def plans(monkeypatch, capsys):
    """The plan of each build command in doctor's report, wherever in it the command is."""
    on_the_model_machine(monkeypatch)

    def advised(profile=None, gpu=None, cpu=None):
        doctor.doctor(Options(profile=profile and str(profile), cpu=cpu, gpu=gpu, json=True))
        report = json.loads(capsys.readouterr().out)
        found = [
            parsed(words[2:]).target_route.plan
            for words in report["commands"]
            if words[1] == "build"
        ]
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
    monkeypatch.setattr(described, "examine", lambda: (machine, []))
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
