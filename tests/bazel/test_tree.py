import json
import os
import random
import shutil
import stat
from pathlib import Path

import pytest

from tests.support.command import call
from tests.support.git import commit_all
from tests.support.needs import program
from tests.support.plans import plan_for, sha256
from tfrevive.bazel.bazelrc import MARK, patch_bazelrc
from tfrevive.bazel.tree import (
    CUDA_CONFIGURE,
    changed_files,
    ensure_tree,
    source_state,
    with_nvcc_gcc,
)
from tfrevive.bazel.tree_manifest import MANIFEST, edited_files, generating
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import listing
from tfrevive.core.folders import PACKAGE
from tfrevive.core.ownership import inventory, outgoing

TEXT = (PACKAGE / "demo" / CUDA_CONFIGURE).read_text()


def test_nvcc_gets_its_own_gcc_and_the_host_keeps_its_slot():
    edited = with_nvcc_gcc(TEXT, Path("/seven/bin/gcc"))
    assert '"%{gcc_host_compiler_path}": "/seven/bin/gcc"' in edited
    assert '"%{cpu_compiler}": str(cc)' in edited
    assert 'host_compiler_includes + ["/seven"] + _cuda_include_path(' in edited


@pytest.mark.parametrize("text", ["", TEXT * 2, TEXT.replace("includes + _cuda", "x")], ids=len)
def test_each_place_must_match_exactly_once(text):
    with pytest.raises(ReviveError, match="not one"):
        with_nvcc_gcc(text, Path("/seven/bin/gcc"))


def test_changes_are_edits_additions_and_removals_only(tmp_path):
    original, tree = tmp_path / "original", tmp_path / "tree"
    (original / "sub").mkdir(parents=True)
    for name in ("same", "touched", "sub/edited", "removed"):
        (original / name).write_text("old")
    shutil.copytree(original, tree)
    os.utime(tree / "touched", (1, 1))
    (tree / "sub/edited").write_text("newer")
    (tree / "added").write_text("x")
    (tree / "removed").unlink()
    (tree / "bazel-bin").symlink_to(original)
    wanted = {"added": sha256(b"x"), "removed": None, "sub/edited": sha256(b"newer")}
    assert changed_files(original, tree) == wanted


PATCH = "--- a/sub/a.txt\n+++ b/sub/a.txt\n@@ -1 +1 @@\n-one\n+two\n"


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "my checkout"
    for name in ("configure", "sub/a.txt", "b.txt", ".git/HEAD", ".tf_configure.bazelrc"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("one\n")
    (folder / "bazel-out").symlink_to(tmp_path)
    return folder


def copy_of(checkout, *overrides):
    plan = plan_for("demo", f"tensorflow={checkout}", *overrides)
    # The system's patch stands in for the pinned one, which is a download.
    patch = plan.layout.helper("patch")
    patch.parent.mkdir(parents=True, exist_ok=True)
    patch.exists() or patch.symlink_to(program("patch"))
    ensure_tree(plan)
    patch_bazelrc(plan.layout.user_rc, plan.bazelrc)
    return plan.layout.tree


@pytest.mark.parametrize("text", [PATCH, PATCH.replace("\n", "\r\n"), f"From: a mail\n\n{PATCH}"])
def test_a_checkout_is_never_changed_and_a_patch_is_undone_by_leaving_it_out(checkout, text):
    before = listing(checkout)
    (patch := checkout.with_name("my.diff")).write_bytes(text.encode())
    tree = copy_of(checkout, f"patches={patch}")
    assert (tree / "sub/a.txt").read_text() == "two\n"
    assert not any((tree / n).exists() for n in (".git", "bazel-out", ".tf_configure.bazelrc"))
    assert listing(checkout) == before
    assert (copy_of(checkout) / "sub/a.txt").read_text() == "one\n"


def test_the_copy_follows_the_checkout_and_keeps_edits_made_in_it(checkout):
    tree = copy_of(checkout)
    (tree / "b.txt").write_text("mine")
    (tree / "sub/notes").write_text("mine")
    (checkout / "sub/a.txt").write_text("newer")
    assert copy_of(checkout) == tree
    texts = [(tree / name).read_text() for name in ("b.txt", "sub/notes", "sub/a.txt")]
    assert texts == ["mine", "mine", "newer"]

    (checkout / "b.txt").write_text("theirs")
    with pytest.raises(ReviveError, match=r"changes them too:\n  b\.txt\n"):
        copy_of(checkout)
    assert (tree / "b.txt").read_text() == "mine"
    (tree / "b.txt").unlink()
    assert (copy_of(checkout) / "b.txt").read_text() == "theirs"


def test_edits_survive_a_kill_between_the_old_copy_and_the_new(checkout):
    tree = copy_of(checkout)
    (tree / "b.txt").write_text("mine")
    tree.rename(outgoing(tree))
    assert (copy_of(checkout) / "b.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"Change one to two.\n", "holds no diff"),
        (f"\n<!DOCTYPE html><pre>\n{PATCH}".encode(), "is a web page"),
        (random.Random(0).randbytes(9999), "holds no diff"),
        (b"", "is empty"),
        (PATCH.replace("\n", "\r").encode(), "carriage return alone"),
        (PATCH.encode("utf-16"), "is UTF-16"),
    ],
    ids=len,
)
def test_a_file_that_is_no_patch_is_refused_by_the_plan(tmp_path, data, words):
    (tmp_path / "my.diff").write_bytes(data)
    with pytest.raises(BadInput, match=words):
        plan_for("demo", f"patches={tmp_path}/my.diff")


def test_a_patch_that_does_not_apply_leaves_no_tree(checkout, cache):
    (patch := checkout.with_name("my.diff")).write_text(PATCH.replace("-one", "-other"))
    with pytest.raises(ReviveError, match=r"Applying my\.diff"):
        copy_of(checkout, f"patches={patch}")
    assert not list(cache.work.glob("*/src*"))


def test_commits_links_and_deletions_are_edits_and_outlive_a_renewal(checkout, capsys):
    tree = copy_of(checkout)
    assert edited_files(tree) == []
    commit = commit_all(tree)
    (tree / "link").symlink_to("/nowhere")
    shutil.rmtree(tree / "sub")
    for text in ("new", "newer"):
        assert {".git/HEAD", "link", "sub/a.txt"} <= set(edited_files(tree))
        (checkout / "b.txt").write_text(text)
        copy_of(checkout)
        assert "carried over:\n  .git\n  link\n  sub/a.txt\n" in capsys.readouterr().err
        assert call("git", "show", f"{commit}:sub/a.txt", cwd=tree).stdout == "one\n"
        assert os.readlink(tree / "link") == "/nowhere"
        assert ((tree / "sub").exists(), (tree / "b.txt").read_text()) == (False, text)
    assert changed_files(checkout, tree)["link"] == "-> /nowhere"


def test_a_file_of_the_users_where_the_source_now_has_a_folder_is_a_clash(checkout):
    (copy_of(checkout) / "new").write_text("mine")
    (checkout / "new").mkdir()
    (checkout / "new/file").touch()
    with pytest.raises(ReviveError, match="changes them too:\n  new\n"):
        copy_of(checkout)


def test_what_configure_writes_is_no_edit_and_hides_none(checkout):
    tree = copy_of(checkout)
    (tree / "b.txt").write_text("mine")
    with generating(tree):
        for name in ("b.txt", "made", ".bazelrc.user"):
            with (tree / name).open("a") as file:
                file.write("configured\n")
    assert edited_files(tree) == ["b.txt"]
    (checkout / "sub/a.txt").write_text("newer")
    assert edited_files(copy_of(checkout)) == ["b.txt"]
    assert (tree / "made").exists()


def test_the_checkouts_own_rc_file_can_change(checkout):
    for line in ("build --one", "build --other"):
        (checkout / ".bazelrc.user").write_text(f"{line}\n")
        assert (copy_of(checkout) / ".bazelrc.user").read_text().endswith(f"{MARK}\n{line}\n")


@pytest.mark.parametrize("to", ["{tmp}/outside.rc", "../outside.rc", "{tmp}/my checkout/b.txt"])
def test_nothing_is_written_through_a_link_of_the_checkouts(checkout, tmp_path, to):
    (tmp_path / "outside.rc").write_text("one\n")
    (checkout / ".bazelrc.user").symlink_to(to.format(tmp=tmp_path))
    before = inventory(tmp_path)
    assert (copy_of(checkout) / ".bazelrc.user").read_text().endswith(f"{MARK}\none\n")
    assert inventory(tmp_path) == before


def test_a_folder_that_is_written_in_may_not_be_a_link_to_elsewhere(checkout, tmp_path):
    (checkout / "tools").symlink_to(tmp_path)
    with pytest.raises(ReviveError, match="in the link's place"):
        copy_of(checkout)


def test_what_tf_revive_leaves_in_a_checkout_is_not_source(checkout, monkeypatch):
    monkeypatch.setenv("TF_REVIVE_HOME", str(checkout))
    state = source_state(copy_of(checkout))
    left = ["dist/demo/a.whl", "sub/dist/demo/a.whl.sha256", "env/tf-revive-environment.json"]
    for name in [*left, "mirror/tf-revive-mirror.json", ".venv/pyvenv.cfg"]:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).touch()
    tree = copy_of(checkout)
    assert source_state(tree) == state
    assert list(changed_files(checkout, tree, plan_for("demo").layout.cache)) == [".bazelrc.user"]


def test_the_copy_of_a_read_only_checkout_can_be_written(checkout):
    call("chmod", "-R", "a-w", checkout, cwd=checkout)
    tree = copy_of(checkout)
    call("chmod", "-R", "u+w", checkout, cwd=checkout)
    assert all(path.stat().st_mode & stat.S_IWUSR for path in [tree, *tree.rglob("*")])


@pytest.mark.parametrize("damage", [b"", b"\xff\xfe", b"[]", b'{"format": 1, "files": 3}'])
def test_a_copy_whose_manifest_is_damaged_keeps_what_differs(checkout, capsys, damage):
    tree = copy_of(checkout)
    (tree / "b.txt").write_text("mine")
    (tree / MANIFEST).write_bytes(damage)
    assert edited_files(copy_of(checkout)) == ["b.txt"]
    assert "is damaged" in capsys.readouterr().err
    assert (tree / "b.txt").read_text() == "mine"


def test_a_manifest_of_the_first_release_still_tells_edits_apart(checkout):
    (checkout / "link").symlink_to("b.txt")
    tree = copy_of(checkout)
    stored = json.loads((tree / MANIFEST).read_text())
    (tree / MANIFEST).write_text(json.dumps({k: stored[k] for k in ("format", "recipe", "files")}))
    assert edited_files(tree) == []
    (tree / "mine").symlink_to("b.txt")
    os.utime(tree / "mine", (2**32, 2**32), follow_symlinks=False)
    assert edited_files(tree) == ["mine"]
