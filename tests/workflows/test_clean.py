import re
import subprocess
import threading

import pytest

from tests.support.command import INVOKE, call
from tests.support.git import commit_all
from tests.support.plans import pin_for, plan_for
from tfrevive.bazel.bazelrc import patch_bazelrc
from tfrevive.bazel.tree import ensure_tree
from tfrevive.bazel.tree_manifest import MANIFEST
from tfrevive.catalog.model import Download, Tool
from tfrevive.core.files import listing, locked
from tfrevive.core.folders import TAG, Cache
from tfrevive.core.ownership import inventory
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.setup import prepare_work_folder
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows.clean import clean
from tfrevive.workflows.options import Options


@pytest.fixture
def filled(cache, server):
    """What should go, what should go with --downloads, and what must stay."""
    plans = [plan_for("demo"), plan_for("demo", "host-gcc=8")]
    provide([plans[0].target.tools["tensorflow"]], cache, Sources())
    for plan in plans:
        prepare_work_folder(plan)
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
    (cache.bazel_results / ("ac_" + "5" * 64)).touch()
    going += cache.bazel_results.glob("ac_*")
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


def clean_all(cache):
    assert cache == Cache.default()
    clean(Options(downloads=True, yes=True))


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("data")


def test_it_waits_for_a_set_up_that_has_no_work_folder_yet(cache, server):
    asked, go_on = threading.Event(), threading.Event()
    server.files["tool"], server.faults["tool"] = b"1", [lambda: (asked.set(), go_on.wait(60))]
    source = Download(pin_for("tool", b"1", server.url), "program")
    tool = Tool(kind="bazel", label="1", source=source)
    set_up = threading.Thread(target=provide, args=[[tool], cache, Sources()])
    set_up.start()
    assert asked.wait(60)
    with subprocess.Popen([*INVOKE, "clean", "--yes"], stdout=-1, stderr=-1) as process:
        first_words = process.stderr.readline()
        go_on.set()
        assert b"Waiting for another run" in first_words
        assert b"Unpacked tools" in process.communicate()[0]
    set_up.join()


@pytest.mark.parametrize("used", [False, True])
def test_a_home_that_held_files_already_is_neither_emptied_nor_tagged(cache, used, capsys):
    put(cache.root, "tools/mytool-0123456789ab/a", "work/thesis-202401011200/tmp/a")
    put(cache.root, "bazel-results/run1/a", "bazel-results/cas/a", "downloads/film.mkv.part")
    before = inventory(cache.root)
    if used:
        provide([plan_for("demo").target.tools["tensorflow"]], cache, Sources())
    clean_all(cache)
    assert (
        re.findall(r"^  remove .*B  (.*)", capsys.readouterr().out, re.M)
        == ["Unpacked tools"] * used
    )
    assert before.items() <= inventory(cache.root).items()
    assert [tag.parent for tag in cache.root.glob(f"*/{TAG}")] == [cache.bazel_downloads] * used
    assert used or before == inventory(cache.root)


def test_a_tool_that_the_user_added_to_stays_whole(filled, cache, tmp_path):
    tool = plan_for("demo").layout.folder("tensorflow")
    put(tool, "__pycache__/configure.cpython-38.pyc", "include/cudnn.h")
    before = inventory(tool)
    assert str(tool) in call(*INVOKE, "clean", "--yes", cwd=tmp_path).stdout
    assert inventory(tool) == before
    (tool / "include/cudnn.h").unlink()
    clean_all(cache)
    assert not tool.exists()


@pytest.mark.parametrize("edit", ["commit", "link", "deletion", "manifest"])
def test_a_copy_of_the_source_is_kept_for_any_kind_of_edit(filled, cache, edit):
    tree = plan_for("demo").layout.tree
    {
        "commit": lambda: commit_all(tree),
        "link": lambda: (tree / "link").symlink_to("README.md"),
        "deletion": (tree / "README.md").unlink,
        "manifest": lambda: (tree / MANIFEST).write_bytes(b""),
    }[edit]()
    before = inventory(tree)
    clean_all(cache)
    assert inventory(tree) == before


def test_what_is_changed_while_the_user_is_asked_stays_whole(filled, monkeypatch):
    layout, seen = plan_for("demo").layout, {}

    def edits_first(question):
        for folder in (layout.tree, layout.folder("tensorflow")):
            put(folder, "late")
            seen[folder] = inventory(folder)
        return True

    monkeypatch.setattr("tfrevive.workflows.clean.confirmed", edits_first)
    clean(Options(downloads=True))
    assert len(seen) == 2
    assert {folder: inventory(folder) for folder in seen} == seen


def test_our_flags_are_no_edit_whichever_rc_file_has_them(cache, tmp_path):
    (tmp_path / "mine.toml").write_text('[tensorflow.demo]\nuser-rc = ".bazelrc"')
    plan = plan_for("demo", toolchains=tmp_path / "mine.toml")
    provide([plan.target.tools["tensorflow"]], cache, Sources())
    ensure_tree(plan)
    patch_bazelrc(plan.layout.user_rc, plan.bazelrc)
    clean_all(cache)
    assert not plan.layout.tree.exists()


def test_a_cache_of_format_1_is_freed_by_its_traces_and_not_by_its_names(cache):
    work, tool = "work/demo-5aa7eeadcc81", "tools/gcc-7.5.0-0123456789ab"
    going = [f"{tool}/bin/gcc", f"{tool}.partial/new/a", f"{work}/bazel-output/execroot/a"]
    going += ["downloads/a.conda", "downloads/b.conda.part", "bazel-results/cas/00/a"]
    staying = ["tools/mytool-0123456789ab/a", "work/thesis-202401011200/bazel-output/a"]
    staying += ["downloads/film.mkv.part", "downloads/cudnn.tgz"]
    put(cache.root, *going, *staying, f"{work}/bin/bazel", "tools/.locks/gcc-7.5.0-0123456789ab")
    put(cache.downloads, ".fetched/a.conda", ".locks/b.conda", ".locks/cudnn.tgz")
    (cache.root / work / "bin/bazel").write_text(f"--output_base={cache.root}/{work}/bazel-output")
    # The user has deleted the last by hand.
    for folder in (cache.downloads, cache.tools, cache.work, cache.bazel_results):
        (folder / TAG).write_text("Signature: 8a477f597d28d172789f06886806bc55\n")
    clean_all(cache)
    assert [name for name in going + staying if (cache.root / name).exists()] == staying
    assert [tag.parent for tag in cache.root.glob(f"*/{TAG}")] == [cache.bazel_results]
