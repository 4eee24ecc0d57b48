import os
import sys

import pytest

from tests.support.binaries import script
from tfrevive.bazel.launch import Progress, staying_awake


def feed(lines_by_second, expected=0):
    now = [0.0]
    progress = Progress("Compiling", clock=lambda: now[0], expected=expected)
    for now[0], line in lines_by_second:
        progress(line)


def test_without_a_terminal_there_is_a_line_a_minute(capsys):
    # A resumed build leaps to 9,000, and then does one action a second.
    feed([(0, "[0 / 9] x"), *((s, f"[{9000 + s:,} / 16,800] x") for s in range(1, 601))])
    lines = capsys.readouterr().err.splitlines()
    assert len(lines) == 10
    assert lines[-1] == "    Compiling: 9,541 of 16,800 actions, 9 min 1 s, roughly 2 h 0 min left"


@pytest.mark.parametrize(
    ("expected", "words"),
    [
        (0, "541 of 1,041 actions, 9 min 1 s, at least 8 min 20 s left"),
        (4141, "541 of 4,141 actions, 9 min 1 s, roughly 1 h 0 min left"),
    ],
)
def test_a_total_that_is_still_growing_is_not_taken_for_the_whole(capsys, expected, words):
    feed([(s, f"[{s} / {s + 500:,}] x") for s in range(1, 601)], expected)
    lines = capsys.readouterr().err.splitlines()
    assert ["left" in line for line in lines[:4]] == [False, False, False, True]
    assert lines[-1].endswith(words)


def test_a_terminal_has_one_line_that_gives_way_to_errors(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    feed([(1, "[1 / 9] a"), (2, "x.cc:1: warning: unused"), (3, "ERROR: \x1b[2Jbad\n")])
    assert capsys.readouterr().err == (
        "\r\x1b[K    Compiling: 1 of 9 actions, 1.0 s\r\x1b[K    ERROR: \\x1b[2Jbad\n"
    )


def test_the_lock_against_suspending_lasts_as_long_as_the_block(tmp_path, monkeypatch, capsys):
    """With a stand-in for systemd-inhibit, which needs a whole login session."""
    script(tmp_path / "systemd-inhibit").write_text(
        f'#!/bin/sh\necho $$ "$@" >{tmp_path}/asked\nread -r _\n'
    )
    monkeypatch.setenv("PATH", str(tmp_path))
    with staying_awake():
        pid, *arguments = (tmp_path / "asked").read_text().split()
        os.kill(int(pid), 0)
    assert arguments[0] == "--what=sleep:idle"
    with pytest.raises(ProcessLookupError):
        os.kill(int(pid), 0)
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("present", [True, False])
def test_a_system_that_refuses_is_mentioned(tmp_path, monkeypatch, capsys, present):
    if present:
        script(tmp_path / "systemd-inhibit").write_text("#!/bin/sh\nexit 1\n")
    monkeypatch.setenv("PATH", str(tmp_path))
    with staying_awake():
        assert "no way to prevent suspending" in capsys.readouterr().err
