import getpass
import json
import socket

import pytest

from tests.machine.stand_ins import StandInMachine
from tfrevive.core.errors import BadInput
from tfrevive.machine.profile_file import read_profile
from tfrevive.workflows import doctor as commands
from tfrevive.workflows.doctor import DEFAULT_PROFILE
from tfrevive.workflows.options import Options


@pytest.fixture(autouse=True)
def stand_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    machine = StandInMachine(tmp_path, monkeypatch)
    machine.prints("nvidia-smi", "0000:FE:00.0, 0x0FFA10DE, 440.100, 981, Quadro K600\x1b[2J")
    return machine


def test_a_profile_holds_the_card_and_nothing_personal(tmp_path):
    commands.profile(Options())
    file = tmp_path / DEFAULT_PROFILE
    assert "10de:0ffa" in [card.pci_id for card in read_profile(file).cards]
    words = set(file.read_text().replace('"', " ").split())
    assert not words & {socket.gethostname(), getpass.getuser()}
    assert not any(word.startswith("/") or "FE:00" in word.upper() for word in words)


def test_an_earlier_profile_is_set_aside_and_any_other_file_is_left_alone(tmp_path, stand_in):
    commands.profile(Options(to="old.toml"))
    stand_in.prints("nvidia-smi", "0000:FE:00.0, 0x0FFA10DE, 470.82.00, 981, Quadro K600")
    commands.profile(Options(to="old.toml"))
    assert read_profile(tmp_path / "old.toml").driver == "470.82.00"
    assert read_profile(tmp_path / "old.toml.kept").driver == "440.100"
    (tmp_path / "notes.toml").write_text("format = 1\n")
    with pytest.raises(BadInput, match="left alone"):
        commands.profile(Options(to="notes.toml"))
    assert (tmp_path / "notes.toml").read_text() == "format = 1\n"


def test_a_folder_standard_output_and_a_missing_folder(tmp_path, capsys):
    commands.profile(Options(to="bin"))
    capsys.readouterr()
    commands.profile(Options(to="-"))
    assert capsys.readouterr().out == (tmp_path / "bin" / DEFAULT_PROFILE).read_text()
    with pytest.raises(BadInput, match="Cannot write"):
        commands.profile(Options(to="absent/p.toml"))


def test_a_dry_run_prints_the_profile_and_writes_nothing(tmp_path, capsys):
    commands.profile(Options(dry=True))
    assert "Quadro K600" in capsys.readouterr().out
    assert not (tmp_path / DEFAULT_PROFILE).exists()


def test_a_file_named_like_a_flag_is_not_printed_as_one(capsys):
    commands.profile(Options(to="-old.toml"))
    assert capsys.readouterr().err.endswith("doctor --profile ./-old.toml\n")


def test_doctor_writes_nothing_and_shows_a_drivers_text_as_text(capsys, cache):
    commands.doctor(Options())
    text = capsys.readouterr().out
    assert "Quadro K600" in text
    assert "\x1b" not in text
    assert "--route cc30-retarget" in text.splitlines()[2]
    assert not cache.root.exists()


def test_json_is_all_that_is_printed(capsys):
    commands.doctor(Options(json=True))
    report = json.loads(capsys.readouterr().out)
    assert (report["recommended"], report["machine"]["driver"]) == ("cc30", "440.100")
    assert "clinfo-missing" in [finding["id"] for finding in report["findings"]]


def test_a_name_and_a_profile_cannot_both_be_the_machine():
    with pytest.raises(BadInput, match="Give one"):
        commands.doctor(Options(profile="p.toml", gpu="GTX 680"))
