import json
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.machine.stand_ins import StandInMachine
from tests.support.plans import MACHINE, ranking
from tfrevive.core.folders import PROJECT
from tfrevive.doctor.obstacles import obstacles, platform_finding
from tfrevive.machine.described import Machine, named_machine
from tfrevive.machine.detect import KERNEL_RELEASE, examine
from tfrevive.machine.linux_devices import WSL_SMI
from tfrevive.machine.profile import Card
from tfrevive.machine.profile_file import profile_text, read_profile

# Takes from Python what it lacks on Windows. The libraries are loaded first, as they have their own
# ways there.
AS_ON_WINDOWS = """
import ctypes, enum, os, platform, signal, sys, types
import filelock, invoke.program, platformdirs
platform.system, platform.machine = lambda: "Windows", lambda: "AMD64"
for name in "killpg sysconf sched_getaffinity getuid geteuid uname setsid fork".split():
    delattr(os, name)
del signal.SIGHUP, signal.SIGKILL
signal.Signals = enum.IntEnum("Signals", {"SIGINT": 2, "SIGTERM": 15})
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource"]))
kernel32 = types.SimpleNamespace(GlobalMemoryStatusEx=lambda it: it.__setitem__(1, 8 << 30))
ctypes.windll = types.SimpleNamespace(kernel32=kernel32)
invoke.program.Program(name="invoke").run(["invoke", *sys.argv[1:]])
"""


def severities(described):
    return {finding.id: finding.severity for finding in obstacles(described)}


def under_wsl(*names):
    cards = tuple(Card(vendor="nvidia", name=name) for name in names)
    return Machine("profile", replace(MACHINE, wsl=True, cards=cards))


def on_windows(*arguments):
    command = [sys.executable, "-c", AS_ON_WINDOWS, *arguments]
    return subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("release", "wsl"),
    [
        ("5.15.153.1-microsoft-standard-WSL2", True),
        ("4.4.0-19041-Microsoft", True),
        ("5.15.0-1064-azure", False),
    ],
)
def test_wsl_is_detected_and_stored_only_when_true(tmp_path, monkeypatch, release, wsl):
    machine = StandInMachine(tmp_path, monkeypatch)
    machine.file(KERNEL_RELEASE, release.encode())
    text = profile_text(examine(machine.root)[0])
    (tmp_path / "p.toml").write_text(text)
    assert ("\nwsl = " in text, read_profile(tmp_path / "p.toml").wsl) == (wsl, wsl)


def test_the_nvidia_smi_that_windows_lends_is_found_off_the_path(tmp_path, monkeypatch):
    machine = StandInMachine(tmp_path, monkeypatch)
    row = b"00000000:01:00.0, 0x1C0310DE, 536.23, 6144, NVIDIA GeForce GTX 1060 6GB, 6.1"
    machine.file(WSL_SMI, b"#!/bin/sh\necho '%s'\n" % row)
    (machine.root / WSL_SMI).chmod(0o755)
    assert [card.capability for card in examine(machine.root)[0].cards] == ["6.1"]


@pytest.mark.parametrize("text", ["GTX 780 WSL2", "K80, Ubuntu 20.04 on Windows 11 (wsl 2)"])
def test_a_kepler_card_is_of_no_use_under_wsl(text):
    described = named_machine(text)
    assert (described.profile.system, described.main_card) == ("Linux", None)
    (finding,) = obstacles(described)
    assert (finding.id, finding.severity) == ("wsl-kepler", "error")
    assert "dual boot" in finding.cure


def test_a_later_card_beside_it_is_served_alone():
    described = under_wsl("GTX 680", "GTX 1080")
    assert described.main_card.name == "GTX 1080"
    assert severities(described) == {"wsl-kepler": "warning", "wsl-driver": "info"}
    assert ranking(described).source_build.target.capabilities == ("6.1",)


def test_wsl_with_a_maxwell_card_or_with_none_gets_a_hint():
    assert severities(under_wsl("GTX 970"))["wsl-maxwell"] == "warning"
    assert severities(under_wsl()) == {"wsl-no-card": "info"}


def test_windows_is_told_the_route_for_its_card_first():
    kepler, pascal = (
        platform_finding(named_machine(f"{card} on Windows 10").profile).cure
        for card in ("GTX 680", "GTX 1080")
    )
    assert kepler.index("dual boot") < kepler.index("wsl --install") < kepler.index("2.10")
    assert pascal.index("wsl --install") < pascal.index("dual boot")
    assert platform_finding(MACHINE) is None
    assert "WSL" not in platform_finding(replace(MACHINE, architecture="aarch64")).cure


def test_doctor_run_on_windows_reports_and_claims_nothing_of_the_cpu(cache):
    result = on_windows("doctor", "--json")
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert [finding["id"] for finding in report["findings"]] == ["platform", "not-examined"]
    assert report["machine"]["memory_mb"] == 8192


def test_a_build_on_windows_ends_with_a_message(cache):
    result = on_windows("build", "--target=demo", "--force", "--offline")
    assert "cannot run on Windows" in result.stderr
    assert "Traceback" not in result.stderr
