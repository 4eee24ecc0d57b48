"""Whatever a user puts in the folders that tf-revive manages is still there after every task."""

import os
import random
import shutil

from tests.support.command import call
from tests.support.git import commit_all
from tests.support.plans import pin_for, plan_for
from tests.support.stand_in_wheels import package, stand_in_distribution
from tfrevive.bazel.bazelrc import patch_bazelrc
from tfrevive.bazel.package import publish
from tfrevive.bazel.replacements import ensure_replacements
from tfrevive.bazel.tree import ensure_tree
from tfrevive.core.folders import PACKAGE
from tfrevive.core.ownership import scratch
from tfrevive.mirror.save import add_files
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.setup import Toolchain, prepare_work_folder
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows.clean import clean
from tfrevive.workflows.environment import InstallOptions, make_environment
from tfrevive.workflows.options import Options

OFFLINE = Sources(offline=True)
# Names that tf-revive uses, or once took for its own, among ordinary ones.
NAMES = (
    *("notes.txt", "é.txt", ".hidden", "wheel", "probe", ".draft", "packaging", "rehearsal"),
    *("src.old", "src.partial", "run1", "film.part", "tool.part", "gcc-0123456789ab"),
    *("thesis-202401011200", "smoke-0123456789ab", "a.whl", "a.whl.partial", "bazel-mine"),
)


def plant(rng, folder, planted):
    """Adds to `planted` a function that says whether the new thing is intact."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / rng.choice([name for name in NAMES if not os.path.lexists(folder / name)])
    data, kind = rng.randbytes(8).hex(), rng.choice(["file", "link", "folder", "commit"])
    if kind == "link":
        path.symlink_to(to := rng.choice([f"/absent/{data}", "..", str(folder)]))
        planted[path] = lambda: os.readlink(path) == to
        return
    file = path if kind == "file" else path / rng.choice(["tmp/a", "new/a", "a"])
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(data)
    if kind == "commit":
        # Only the commit holds it now.
        name = f"{commit_all(path)}:{file.relative_to(path)}"
        file.unlink()
        planted[path] = lambda: call("git", "show", name, cwd=path).stdout == data
    else:
        planted[path] = lambda: file.read_text() == data


def test_random_files_links_and_commits_outlive_every_task(cache, server, tmp_path):
    rng, planted = random.Random(10), {}
    checkout = shutil.copytree(PACKAGE / "demo", tmp_path / "checkout")
    (tmp_path / "dependency").mkdir()
    followed = plan_for("demo", f"tensorflow={checkout}", f"replace.mine={tmp_path}/dependency")
    bundled = plan_for("demo")
    env, mirror, dist = (tmp_path / name for name in ("env", "mirror", "dist"))
    server.files["tool"] = b"tool"

    def every_task(turn):
        (checkout / "README.md").write_text("turn" * turn)
        provide([bundled.target.tools["tensorflow"]], cache, OFFLINE)
        fetch([pin_for("tool", b"tool", server.url)], cache.downloads, Sources())
        add_files({"tool": cache.downloads / "tool"}, mirror)
        for plan in (bundled, followed):
            prepare_work_folder(plan)
            ensure_tree(plan)
            ensure_replacements(plan)
            patch_bazelrc(plan.layout.user_rc, plan.bazelrc)
            (plan.layout.output_base / "execroot").mkdir(parents=True)
        with scratch(bundled.layout.work / "packaging") as folder:
            result = package(folder, "built", "", str(turn))
            publish(result, dist, Toolchain(bundled, {}), flags=[], changes={}, log=folder)
        make_environment(
            stand_in_distribution(tmp_path / "wheels"), InstallOptions(env, cache, OFFLINE)
        )

    # The home is not empty when tf-revive first sees it.
    for folder in cache.folders:
        plant(rng, folder, planted)
    every_task(0)
    work, tool = followed.layout.work, bundled.layout.folder("tensorflow")
    managed = [cache.root, *cache.folders, tool, tool / "tools", checkout, mirror, dist]
    managed += [work, *(work / name for name in ("bin", "home", "tmp", "logs", "repositories"))]
    managed += [work / "src", work / "src/tensorflow/core", followed.layout.repository("mine")]
    managed += [env, env / "tools", env / "venv", env / "venv/bin", *env.glob("venv/lib/*/site-*")]
    for turn in (1, 2):
        for folder in managed * 2:
            # A name in both the checkout and its copy would be a clash, which is refused.
            plant(rng, folder / "theirs" if folder == checkout else folder, planted)
        clean(Options(downloads=True, yes=True))
        assert not (cache.downloads / "tool").exists()
        assert not followed.layout.output_base.exists()
        every_task(turn)
        assert (work / "src/README.md").read_text() == "turn" * turn
        assert [path for path, is_intact in planted.items() if not is_intact()] == []
    assert len(planted) > 100
