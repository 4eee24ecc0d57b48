"""Nothing is taken from a mirror, or put into one, unchecked."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.plans import sha256
from tests.support.stand_in_wheels import package
from tfrevive.bazel.downloads import PREFIX, bazel_downloads, take_bazel_downloads
from tfrevive.core.errors import ReviveError
from tfrevive.mirror.save import add_files
from tfrevive.runtime.virtualenv import pip
from tfrevive.toolchain.sources import Sources, listed_in, verified_wheels

DATA = b"a dependency"
NAME = PREFIX + sha256(DATA)


@pytest.fixture
def mirror(tmp_path):
    (folder := tmp_path / "my mirror #1").mkdir()
    return folder


@pytest.fixture
def cached(cache):
    file = cache.bazel_downloads / "content_addressable/sha256" / sha256(DATA) / "file"
    file.parent.mkdir(parents=True)
    return file


def test_a_damaged_download_of_bazels_stays_out_of_the_cache(mirror, cache, cached, capsys):
    (mirror / NAME).write_bytes(DATA[:5])
    take_bazel_downloads(mirror, cache)
    assert not cached.exists()
    assert f"{NAME} is damaged" in capsys.readouterr().err


def test_one_in_the_cache_stays_out_of_a_good_mirror_and_is_replaced(mirror, cache, cached):
    (mirror / NAME).write_bytes(DATA)
    cached.write_bytes(DATA[:5])
    add_files(bazel_downloads(cache), mirror)
    assert (mirror / NAME).read_bytes() == DATA
    cached.write_bytes(DATA[:6])
    take_bazel_downloads(mirror, cache)
    assert [f.read_bytes() for f in sorted(cached.parent.iterdir())] == [DATA, DATA[:5], DATA[:6]]


def test_pip_gets_the_listed_wheel_and_never_a_changed_or_unlisted_one(mirror, tmp_path, capsys):
    listed = package(tmp_path, "helper", "listed")
    add_files({listed.name: listed}, mirror)
    package(mirror, "helper", "unlisted", version="2")
    # The tests' own pip, since a new virtualenv takes seconds.
    (venv := tmp_path / "venv").joinpath("bin").mkdir(parents=True)
    (venv / "bin/python").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"')
    (venv / "bin/python").chmod(0o755)
    download = (venv, "download", ["helper"], Sources(mirror, True), tmp_path / "log")
    pip(*download)
    assert [file.name for file in venv.glob("*.whl")] == [listed.name]
    assert "not offered to pip: helper-2" in capsys.readouterr().err

    package(mirror, "helper", "changed")
    with pytest.raises(ReviveError, match=f"differ from its list: {listed.name}"):
        pip(*download)
    assert verified_wheels(Sources(mirror, offline=False)) == {}


def test_two_runs_into_one_mirror_lose_none_of_each_others_files(tmp_path):
    files = {f"{number}.tar": tmp_path / f"{number}.tar" for number in range(16)}
    for name, file in files.items():
        file.write_text(name * 100_000)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: add_files({name: files[name]}, tmp_path / "both"), files))
    assert listed_in(tmp_path / "both").keys() == files.keys()
