from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrevive.bazel.bazelrc import MARK, patch_bazelrc, patched
from tfrevive.core.errors import BadInput

OLD, NEW = ["build --a", "build --b"], ["build --a", "build --c"]


def test_the_diff_is_shown_and_a_second_patch_changes_nothing(tmp_path, capsys):
    file = tmp_path / "rc"
    patch_bazelrc(file, OLD)
    capsys.readouterr()
    patch_bazelrc(file, NEW)
    assert f"\n-build --b  {MARK}\n+build --c  {MARK}" in capsys.readouterr().err
    inode = file.stat().st_ino
    patch_bazelrc(file, NEW)
    assert (capsys.readouterr().err, file.stat().st_ino) == ("", inode)


@pytest.mark.parametrize(
    "mine", [b"build --x", b"# caf\xe9\r\nbuild --x\r\n", b"\n\nbuild \\\n --x\n"]
)
def test_the_users_bytes_are_kept(tmp_path, mine):
    file = tmp_path / "rc"
    file.write_bytes(mine)
    patch_bazelrc(file, OLD)
    patch_bazelrc(file, NEW)
    assert file.read_bytes() == f"build --a  {MARK}\nbuild --c  {MARK}\n".encode() + mine


def test_a_line_typed_among_ours_in_a_windows_editor_survives():
    saved = f"\ufeffbuild --a  {MARK}\r\nbuild --mine\r\nbuild --b  {MARK}\r\n"
    assert patched(saved, ["build --c"], Path()) == f"build --c  {MARK}\nbuild --mine\r\n"


@pytest.mark.parametrize(
    ("saved", "words"),
    [("build --x".encode("utf-16"), "as UTF-8"), (b"#" * 2**21, "1 MiB")],
    ids=len,
)
def test_a_file_that_cannot_be_patched_is_left_alone(tmp_path, saved, words):
    (tmp_path / "rc").write_bytes(saved)
    with pytest.raises(BadInput, match=words):
        patch_bazelrc(tmp_path / "rc", NEW)
    assert (tmp_path / "rc").read_bytes() == saved


@given(st.text("abc #\\\r\n\t-"))
def test_patching_is_idempotent_and_forgets_earlier_plans(mine):
    once = patched(mine, NEW, Path())
    assert once.endswith(mine)
    assert patched(once, NEW, Path()) == once == patched(patched(mine, OLD, Path()), NEW, Path())
