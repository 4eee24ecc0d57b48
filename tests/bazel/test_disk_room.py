import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.needs import missing
from tests.support.plans import plan_for
from tfrevive.bazel.package import require_room, room_needed
from tfrevive.core.errors import ReviveError
from tfrevive.plan.bazel_flags import Sharing


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "mine.toml").write_text("[tensorflow.demo]\nbuild-disk-mb = 10")
    return lambda **sharing: plan_for(
        "demo", toolchains=tmp_path / "mine.toml", sharing=Sharing(**sharing)
    )


@pytest.fixture
def free(monkeypatch):
    real = shutil.disk_usage("/")
    return lambda size: monkeypatch.setattr(
        shutil, "disk_usage", lambda _: real._replace(free=size)
    )


def test_the_disk_cache_doubles_the_need(plan, free):
    free(15 * 10**6)
    require_room(plan(disk_cache="none"))
    with pytest.raises(ReviveError, match=r"--disk-cache=none saves half\), needs about 20.0 MB"):
        require_room(plan())


def test_a_cache_on_another_disk_is_counted_there(plan, tmp_path):
    if not Path("/dev/shm").is_dir() or Path("/dev/shm").stat().st_dev == tmp_path.stat().st_dev:
        missing("there is no second file system at /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        needed = room_needed(plan(disk_cache=Path(other, "new")))
    assert (list(needed.values()), list(needed)[1]) == ([10**7, 10**7], Path(other))


def test_only_what_has_been_compiled_counts_as_done(plan, free):
    free(15 * 10**6)
    (output := plan().layout.output_base / "execroot/org_tensorflow/bazel-out").mkdir(parents=True)
    with pytest.raises(ReviveError):
        require_room(plan())
    (output / "made.o").write_bytes(b"x" * 3 * 10**6)
    require_room(plan())
