import json

import pytest

from tests.support.binaries import wheel
from tests.support.plans import plan_for
from tfrevive.bazel.package import publish
from tfrevive.catalog.load import load_catalog
from tfrevive.core.files import beside
from tfrevive.package.distribution import find_distribution
from tfrevive.package.record import put_with_record
from tfrevive.toolchain.setup import Toolchain


def published(plan, folder, flags=()):
    log = plan.layout.work / "logs/build.log"
    if "bazel" not in plan.target.tools:
        return put_with_record(
            wheel(folder, {}), folder / "dist", plan.to_json(), plan.layout.cache
        )
    toolchain = Toolchain(plan, {})
    return publish(wheel(folder, {}), folder / "dist", toolchain, flags=flags, changes={}, log=log)


def essentials(target):
    labels = {key: tool.label for key, tool in target.tools.items()}
    return target.name, labels, target.features, target.xla, target.capabilities, target.march


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize(
    "words",
    [
        *load_catalog().targets,
        "cc30 cuda=10.2 features=nccl",
        "cc30 host-gcc=8 nvcc-gcc=7 capabilities=3.5 xla=true march=core2",
        "cc30 cuda=none",
        "cc30-retarget tensorflow=1.15 python=3.6 capabilities=3.0,6.1",
    ],
)
def test_a_record_gives_back_its_plan(tmp_path, words, first_release):
    plan = plan_for(*words.split())
    record = beside(file := published(plan, tmp_path), ".json")
    if first_release:
        stored = json.loads(record.read_text())
        del stored["entries"], stored["overrides"]
        record.write_text(json.dumps(stored))
    found = find_distribution(load_catalog(), file, None, [], tmp_path)
    assert essentials(found.target) == essentials(plan.target)


def test_a_record_names_neither_the_cache_nor_the_users_home(tmp_path, cache, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    flags = [f"--copt=-I{tmp_path}/include", f"--linkopt=-Wl,-rpath,{cache.root}/tools:/opt"]
    longer = [f"--copt=-I/mnt{tmp_path}", f"--copt=-I{tmp_path}2"]
    text = beside(published(plan_for("demo"), tmp_path, flags + longer), ".json").read_text()
    assert str(cache.root) not in text
    assert json.loads(text)["source_tree"].startswith("$TF_REVIVE_HOME/work/demo-")
    portable = ["--copt=-I$HOME/include", "--linkopt=-Wl,-rpath,$TF_REVIVE_HOME/tools:/opt"]
    assert json.loads(text)["effective_flags"] == [*portable, *["--copt=-I$LOCAL/..."] * 2]
