import re

import pytest

from tfrevive.core.folders import PACKAGE
from tfrevive.core.ownership import (
    EVERYTHING,
    LEDGER,
    Written,
    claim,
    inventory,
    is_ours,
    remove_ours,
    replace_file,
    scratch,
    swap,
)


def test_a_scratch_folder_steps_around_a_users_of_the_same_name(tmp_path):
    (tmp_path / "wheel").mkdir()
    (tmp_path / "wheel/mine").touch()
    with scratch(tmp_path / "wheel") as folder:
        assert (folder.name, list(folder.iterdir())) == ("wheel-2", [])
    assert list(inventory(tmp_path)) == ["wheel/mine"]


@pytest.mark.parametrize(
    "damage", [b"", b"{", b"[]", b'{"format": 2, "patterns": ["*"], "files": {}}']
)
def test_a_mark_that_cannot_be_read_proves_nothing(tmp_path, damage):
    (file := tmp_path / "file").touch()
    claim(file, EVERYTHING)
    assert is_ours(file)
    (tmp_path / LEDGER / "file.json").write_bytes(damage)
    remove_ours(file)
    assert file.exists()


def test_a_link_that_a_user_put_in_our_folders_place_stays(tmp_path):
    claim(tmp_path / "output", EVERYTHING)
    (tmp_path / "output").symlink_to(tmp_path)
    remove_ours(tmp_path / "output")
    assert (tmp_path / "output").is_symlink()


def test_a_file_is_overwritten_only_while_it_is_as_we_wrote_it(tmp_path):
    file = tmp_path / "file"
    for text in ("mine", "mine again"):
        replace_file(file, b"one")
        replace_file(file, b"other")
        file.write_text(text)
    replace_file(file, b"last")
    texts = {path.name: path.read_text() for path in tmp_path.glob("file*")}
    assert texts == {"file": "last", "file.kept": "mine", "file.kept-2": "mine again"}


def test_a_file_that_arrives_while_a_folder_is_being_replaced_is_kept(tmp_path):
    for name in ("place", "new"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"in {name}").touch()
    seen = Written(inventory(tmp_path / "place"))
    (tmp_path / "place/late").touch()
    swap(tmp_path / "new", tmp_path / "place", seen)
    assert sorted(inventory(tmp_path)) == ["place.kept/late", "place/in new"]


def test_no_other_module_removes_a_folder():
    removing = re.compile(r"rmtree\(|remove_tree\(|--clear")
    files = {f.name for f in PACKAGE.rglob("*.py") if removing.search(f.read_text())}
    assert files == {"files.py", "ownership.py"}
