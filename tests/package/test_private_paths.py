"""Every folder here has `Ann` or `Quux` in its name, and neither may reach what is shared."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.package.test_record import published
from tests.support.binaries import CUBIN, container, gpu_wheel
from tests.support.plans import plan_for
from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import Own
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import beside, write_json
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import is_ours
from tfrevive.mirror.save import add_files
from tfrevive.package.distribution import find_distribution
from tfrevive.package.private_paths import PathHider
from tfrevive.package.record import intact, put_with_record
from tfrevive.plan.bazel_flags import Sharing
from tfrevive.runtime.additions import read_additions
from tfrevive.smoke import suite
from tfrevive.smoke.report import Check
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows import bundle
from tfrevive.workflows.environment import InstallOptions
from tfrevive.workflows.options import Options
from tfrevive.workflows.wheel import smoke

CATALOG = load_catalog()


@pytest.fixture(params=["Quux", "Ann's (old) disk; Quux é"])
def place(request, tmp_path, monkeypatch):
    (folder := tmp_path / request.param).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "Ann"))
    monkeypatch.setenv("TF_REVIVE_HOME", str(tmp_path / "Ann/Quux-cache"))
    monkeypatch.chdir(tmp_path)
    return folder


def planted(file, text=""):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)
    return file


def leaks(*files):
    texts = (file.read_bytes().decode("latin-1") for file in files if file.is_file())
    assert any(file.is_file() for file in files)
    return [it for text in texts for it in re.findall(r".*(?:Ann|Quux|pytest-).*", text)]


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("/home/ann/.cache/tf/tools/gcc-7/bin", "$TF_REVIVE_HOME/tools/gcc-7/bin"),
        ("/home/ann/thesis/env/bin/python3.8", "$HOME/.../bin/python3.8"),
        ("/home/anne/fix.patch", "$LOCAL/.../fix.patch"),
        ("/mnt/ann/bin:/usr/bin:/home/ann", "$LOCAL/.../bin:/usr/bin:$HOME"),
        ("/usr/lib/../../mnt/ann", "$LOCAL/..."),
        ("/usr/local/ann/lib", "$LOCAL/.../lib"),
        ("--copt=-isystem/mnt/Ann Smith", "--copt=-isystem$LOCAL/..."),
        ("--copt=-I~/thesis/include", "--copt=-I$HOME/.../include"),
        (
            "--copt=-ffile-prefix-map=/usr/lib=/mnt/ann",
            "--copt=-ffile-prefix-map=/usr/lib=$LOCAL/...",
        ),
        ("build '--define=a=-L/usr/lib -L/mnt/a b'", "build '--define=a=-L/usr/lib -L$LOCAL/...'"),
        ("file:///mnt/ann/a.tar.gz", "file://$LOCAL/.../a.tar.gz"),
        ("See /mnt/my disk/a.log. It is long.", "See $LOCAL/.../a.log. It is long."),
        ('File "/mnt/ann/a.py", line 3', 'File "$LOCAL/.../a.py", line 3'),
        ("/usr/local/cuda-10.1/lib64", None),
        ("/lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.27' not found", None),
        ("//tensorflow/core:all @llvm//a/b:c", None),
        ("--remote_cache=http://[::1]:80/a/b", None),
        ("--symlink_prefix=/", None),
        ("--linkopt=-Wl,-rpath,$ORIGIN/../lib", None),
        ("It ran on /GPU:0 and /job:localhost/replica:0/task:0/device:GPU:0, 3 / 4", None),
    ],
)
def test_what_becomes_of_a_path(monkeypatch, text, shared):
    monkeypatch.setenv("HOME", "/home/ann")
    hider = PathHider(Cache(Path("/home/ann/.cache/tf")))
    assert hider.data(text) == (shared or text)
    assert hider.data(shared or text) == (shared or text)


def test_a_line_of_very_many_paths(cache):
    assert PathHider(cache).text("/usr/lib=" * 2000 + "/mnt/a") == "/usr/lib=" * 2000 + "$LOCAL/..."


def test_a_bazel_build_with_the_users_own_everything(place, tmp_path):
    planted(place / "Quux-cuda/bin/nvcc", "#!/bin/sh\necho release 10.1, V10.1.243")
    planted(place / "Quux-cuda/version.txt", "CUDA Version 10.1.243")
    planted(tmp_path / "Ann/Quux-gcc/bin/gcc", "#!/bin/sh\nexit 1")
    planted(place / "fix.patch", "diff --git a b")
    planted(tmp_path / "Quux-eigen/BUILD")
    planted(place / "Quux-llvm/BUILD")
    settings = [f"cuda={place.name}/Quux-cuda", "host-gcc=~/Quux-gcc/bin/gcc"]
    settings += [f"patches={place.name}/fix.patch", "replace.eigen_archive=Quux-eigen"]
    settings += [f"replace.llvm-project={place}/Quux-llvm"]
    flags = [f"--copt=-I{place}/Quux", "--profile=/srv/Ann Quux", "--distdir=~/Quux"]
    plan = plan_for(
        "cc30",
        *settings,
        bazel_args=flags,
        sharing=Sharing(disk_cache=place / "results,Quux", mirror=place / "Quux mirror"),
    )
    file = published(plan, place, [*plan.flags, *flags])
    assert leaks(*(place / "dist").rglob("*")) == []
    record = json.loads(beside(file, ".json").read_text())
    assert "patches=$LOCAL/.../fix.patch" in record["overrides"]
    assert "host-gcc=$HOME/.../bin/gcc" in record["overrides"]
    assert record["command"][-1] == "//tensorflow/tools/pip_package:build_pip_package"
    assert intact(place / "dist", "*.whl") == file
    found = find_distribution(CATALOG, file, None, [], place).target
    assert (found.name, found.tools["cuda"].label) == ("cc30", "10.1.243")


def test_a_retargeted_wheel(place):
    plan = plan_for("cc30-retarget")
    own = replace(plan.target.tools["ptx-compiler"], source=Own(place / "Quux/libptx.so.1"))
    tools, typed = {**plan.target.tools, "ptx-compiler": own}, (f"ptx-compiler=./{place.name}",)
    target = replace(plan.target, tools=tools, overrides=typed)
    file = published(replace(plan, layout=replace(plan.layout, target=target)), place)
    assert leaks(*(place / "dist").rglob("*")) == []
    assert find_distribution(CATALOG, file, None, [], place).target.name == "cc30-retarget"


@pytest.mark.parametrize("finishes", [True, False])
def test_smokes_summary_and_log(place, monkeypatch, finishes):
    def checks(distribution, machine, cache, sources, log):
        log.write_bytes(f"$ pip install '{file}'\nin {cache.work}/a\nboom ".encode() + b"\xff\n")
        if not finishes:
            raise ReviveError("pip failed.", "")
        return [Check("import", "failed", f"Cannot open {file}", f"See {log}")]

    monkeypatch.setattr(suite, "smoke", checks)
    file, log = gpu_wheel(place, container((CUBIN, 30))), place / "dist/cc30/smoke.log"
    monkeypatch.chdir(place)
    with pytest.raises(ReviveError, match="The wheel failed" if finishes else "pip failed"):
        smoke(Options(wheel=str(file), target="cc30"))
    if finishes:
        assert json.loads(log.with_suffix(".json").read_text())["wheel"] == file.name
    assert leaks(*(place / "dist").rglob("*")) == []
    assert log.read_bytes().endswith(b"in $TF_REVIVE_HOME/work/a\nboom \xff\n")
    assert is_ours(log)


@pytest.mark.parametrize("place", ["Ann's disk"], indirect=True)
def test_a_bundle_of_a_wheel_with_an_older_record(place, monkeypatch):
    """Nothing is downloaded: the archive has only the files that tf-revive itself writes."""
    plan, cache = plan_for("cc30"), Cache.default()
    file = put_with_record(gpu_wheel(place, container((CUBIN, 30))), place / "dist", {}, cache)
    stored = json.loads(beside(file, ".json").read_text())
    write_json(beside(file, ".json"), {**stored, **plan.to_json(), "log": f"{place}/a.log"})
    extra = planted(place / "mine-1.0-py3-none-any.whl")
    packages = read_additions([str(extra), f"other[fast] @ {place.as_uri()}", "pandas<2"])
    monkeypatch.setattr(bundle, "_pinned", lambda tools: [])
    monkeypatch.setattr(bundle, "package_wheels", lambda *_: [extra])
    monkeypatch.setattr(bundle, "pack_installer", lambda catalog, to, *_: to.touch())
    order = InstallOptions(place / "bundle.tar", cache, Sources(offline=True), False, packages)
    bundle.write_bundle(find_distribution(CATALOG, file, None, [], place), order, "2.17", None)
    assert leaks(order.into) == []
    assert b'"mine==1.0",\n    "other[fast]",\n    "pandas<2"' in order.into.read_bytes()
    assert b'"source_tree": "$TF_REVIVE_HOME/work/' in order.into.read_bytes()
    add_files({extra.name: extra}, place / "mirror")
    assert leaks(*(place / "mirror").iterdir()) == []
