import subprocess

import pytest

from tests.support.command import INVOKE, call
from tests.support.plans import pin_for, plan_for
from tfrevive.bazel.bazelrc import patch_bazelrc
from tfrevive.bazel.tree import ensure_tree
from tfrevive.core.files import listing, locked
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources


@pytest.fixture
def filled(cache, server):
    """What should go, what should go with --downloads, and what must stay."""
    plans = [plan_for("demo"), plan_for("demo", "host-gcc=8")]
    provide([plans[0].target.tools["tensorflow"]], cache, Sources())
    for plan in plans:
        ensure_tree(plan)
        patch_bazelrc(plan.layout.user_rc, plan.bazelrc)
    server.files["fetched"] = b"1"
    (cache.downloads / "by-hand").write_bytes(b"2")
    pins = [pin_for("fetched", b"1", server.url), pin_for("by-hand", b"2", server.url)]
    fetch(pins, cache.downloads, Sources())
    plain, edited = (plan.layout for plan in plans)
    going = [plain.output_base / "x.o", edited.output_base / "x.o", cache.bazel_results / "cas/1"]
    mine = [edited.tree / "fix.cc", edited.work / "tmp/pkg/tensorflow.whl", cache.root / "notes"]
    mine += [cache.tools / "my-gcc/gcc", cache.work / "mine/tmp/x", plain.work / "home/notes"]
    for file in going + mine:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(bytes(10_000))
    (plain.output_base / "link").symlink_to(cache.tools / "my-gcc")
    plain.output_base.chmod(0o555)
    going += [plain.tree, plain.folder("tensorflow")]
    return going, [cache.downloads / "fetched"], [*mine, cache.downloads / "by-hand"]


def test_it_shows_sizes_and_removes_nothing_unasked(filled, cache, tmp_path):
    before = listing(cache.root)
    for flags in (["clean"], ["--dry", "clean", "--yes"]):
        shown = call(*INVOKE, *flags, cwd=tmp_path).stdout
        assert "kB  Bazel's output" in shown
        assert "Nothing was removed" in shown
    assert before.items() <= listing(cache.root).items()


def test_it_keeps_wheels_edits_and_files_put_there_by_hand(filled, tmp_path):
    going, downloads, staying = filled
    subprocess.run([*INVOKE, "clean"], input=b"Y\n", capture_output=True, check=True)
    assert [path for path in going + downloads + staying if path.exists()] == downloads + staying
    call(*INVOKE, "clean", "--yes", "--downloads", cwd=tmp_path)
    assert [path for path in downloads + staying if path.exists()] == staying


def test_it_waits_for_a_running_build(filled):
    output = filled[0][0]
    with locked(output.parents[1]):
        process = subprocess.Popen([*INVOKE, "clean", "--yes"], stderr=subprocess.PIPE)
        assert b"Waiting for another run" in process.stderr.readline()
        assert output.exists()
    process.communicate()
    assert not output.exists()


def test_an_empty_cache_is_not_made(cache, tmp_path):
    assert "nothing to remove" in call(*INVOKE, "clean", cwd=tmp_path).stdout
    assert not cache.root.exists()
