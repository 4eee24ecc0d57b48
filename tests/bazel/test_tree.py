import os
import shutil
from pathlib import Path

import pytest

from tests.support.needs import program
from tests.support.plans import plan_for, sha256
from tfrevive.bazel.patches import CUDA_CONFIGURE, with_nvcc_gcc
from tfrevive.bazel.tree import changed_files, ensure_tree
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import listing
from tfrevive.core.folders import PACKAGE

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
    tree.rename(tree.with_name("src.old"))
    assert (copy_of(checkout) / "b.txt").read_text() == "mine"


@pytest.mark.parametrize("text", [PATCH.replace("-one", "-other"), "<html>Not Found</html>"])
def test_a_patch_that_does_not_apply_leaves_no_tree(checkout, cache, text):
    (patch := checkout.with_name("my.diff")).write_text(text)
    with pytest.raises(ReviveError, match=r"Applying my\.diff"):
        copy_of(checkout, f"patches={patch}")
    assert not list(cache.work.glob("*/src*"))
