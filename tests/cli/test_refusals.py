"""No flag is dropped, and each refusal reaches whoever asked, with a cure that they can follow."""

import errno
import json
import os
import struct
import sys
import zipfile

import pytest

from tests.support.command import INVOKE, call
from tests.support.machines import profile
from tfrevive.cli.exits import reporting
from tfrevive.core.errors import BadInput
from tfrevive.package.reading import read_contents


@pytest.fixture
def invoke(tmp_path):
    return lambda *words, **more: call(*INVOKE, *words, cwd=tmp_path, **more)


@pytest.mark.parametrize(
    ("words", "code", "named"),
    [
        ("install --into=env -r requirements.txt", 1, "has no flag -r"),
        ("install --into=env -c constraints.txt", 1, "has no flag -c"),
        ("install --into=env -we", 1, "has no flag -"),
        ("install --into=env --config mine.yaml", 1, "has no flag --config"),
        ("-w install --into=env", 1, "--warn-only means nothing"),
        ("install --into=env --gpu=K80 --gpu=K20", 1, "--gpu is given more than once"),
        ("install --into=env --wheel=", 2, "--wheel is empty"),
        ("fetch --to=m --wheel=a.whl --artifact=lite", 2, "--artifact is for a build"),
    ],
)
def test_a_flag_that_would_have_no_effect_is_refused(invoke, tmp_path, words, code, named):
    assert named in invoke("--dry", *words.split(), expect=code).stderr
    assert not list(tmp_path.iterdir())


def test_invokes_flags_that_do_mean_something_stay(invoke):
    assert "Would install" in invoke("install", "--into=env", "--gpu=K80", "-R").stdout
    assert "--into" in invoke("install", "-h").stdout


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("audit --wheel=absent.whl", 2),
        ("smoke", 1),
        ("doctor --profile=absent.toml", 2),
        ("plan --target=cc31", 2),
        ("explain --log=absent.log", 2),
        ("targets --toolchains=absent.toml", 2),
        ("doctor --gpus=K80", 1),
        ("doctor --gpu", 1),
    ],
)
def test_with_json_a_refusal_is_json(invoke, words, code):
    name, *flags = words.split()
    done = invoke(name, "--json", *flags, expect=code)
    answer = json.loads(done.stdout)
    assert answer["ok"] is False
    assert f"error: {answer['error']['cause']}\n{answer['error']['cure']}" in done.stderr


def test_a_refused_plan_is_still_one_answer(invoke):
    assert json.loads(invoke("plan", "--json", "--set=cuda=11.8", expect=2).stdout)["findings"]


def test_text_that_the_terminal_cannot_show_is_spelled_out(invoke, tmp_path):
    file = profile(tmp_path)
    file.write_text(f'cpu = "Xeon\N{REGISTERED SIGN}"\n{file.read_text()}', "utf-8")
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert r"Xeon\xae" in invoke("doctor", f"--profile={file}", env=env).stdout


@pytest.mark.parametrize("words", ["install --into=env", "setup-toolchain --target=cpu-noavx"])
def test_with_too_little_disk_only_a_flag_that_exists_is_advised(tmp_path, words):
    full = "import shutil; shutil.disk_usage = lambda _: shutil._ntuple_diskusage(9, 9, 0)"
    program = f"{full}; from tfrevive.cli.program import main; main()"
    said = call(sys.executable, "-c", program, *words.split(), "--offline", cwd=tmp_path, expect=1)
    assert "Free some space" in (cure := said.stderr.splitlines()[-1])
    assert ("--force" in cure) == ("TF_REVIVE_HOME" in cure) == words.startswith("setup")


def test_a_file_of_another_user_is_named_with_its_owner(tmp_path, capsys, monkeypatch):
    (file := tmp_path / "theirs").touch()
    monkeypatch.setattr(os, "getuid", lambda: file.stat().st_uid + 1)
    with pytest.raises(SystemExit), reporting():
        raise PermissionError(errno.EACCES, "Permission denied", str(file))
    said = capsys.readouterr().err
    assert f"{file} belongs to {file.owner()}" in said
    assert "TF_REVIVE_HOME" not in said


@pytest.mark.parametrize("count", [2_000_000, 1], ids=["stated", "understated"])
def test_a_zip_of_millions_is_refused_before_its_list_is_read(tmp_path, monkeypatch, count):
    size = 2_000_000 * 47
    with (file := tmp_path / "many.whl").open("wb") as stream:
        stream.write(b"PK\x03\x04")
        stream.seek(size)
        stream.write(
            struct.pack("<4sQ2H2I4Q", b"PK\x06\x06", 44, 45, 45, 0, 0, count, count, size, 0)
        )
        stream.write(struct.pack("<4sIQI", b"PK\x06\x07", 0, size, 1))
        stream.write(struct.pack("<4s4H2IH", b"PK\x05\x06", 0, 0, 0xFFFF, 0xFFFF, size, 0, 0))
    monkeypatch.setattr(zipfile, "ZipFile", lambda *_: pytest.fail("It was listed."))
    with pytest.raises(BadInput, match="limit"):
        read_contents(file)
