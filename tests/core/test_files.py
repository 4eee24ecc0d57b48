import threading
import time

import pytest

from tfrevive.core.console import printable
from tfrevive.core.files import locked, write_atomically
from tfrevive.core.ownership import empty_folder, staged


def test_a_failed_stage_leaves_nothing(tmp_path):
    def fill_and_fail():
        with staged(tmp_path / "tool") as new:
            (new / "read-only").mkdir(parents=True)
            (new / "read-only/file").touch()
            (new / "read-only").chmod(0o500)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fill_and_fail()
    assert list(tmp_path.iterdir()) == []


def test_what_a_killed_run_left_does_not_reach_the_next(tmp_path):
    (empty_folder(tmp_path / "tool.partial") / "new").mkdir()
    (tmp_path / "tool.partial/new/stale").touch()
    with staged(tmp_path / "tool") as new:
        new.mkdir()
        (new / "fresh").touch()
    assert sorted(p.name for p in tmp_path.rglob("*")) == ["fresh", "tool"]


def test_a_rewrite_keeps_the_link_and_the_mode(tmp_path):
    (tmp_path / "real").write_text("old")
    (tmp_path / "real").chmod(0o600)
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600


def test_a_second_run_waits_and_says_so(tmp_path, capsys):
    order = []

    def second():
        with locked(tmp_path / "thing"):
            order.append("second")

    thread = threading.Thread(target=second)
    with locked(tmp_path / "thing"):
        thread.start()
        while "Waiting for another run" not in capsys.readouterr().err and thread.is_alive():
            time.sleep(0.02)
        order.append("first")
    thread.join()
    assert order == ["first", "second"]


def test_control_characters_are_spelt_out():
    assert printable("a\x1b[2Jb\r\udcff\n\té") == "a\\x1b[2Jb\\r\\udcff\n\té"
