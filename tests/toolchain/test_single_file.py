"""The two inputs of retargeting, from a loopback server and with real pip. Both are stand-ins."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.drivers import driver_runfile
from tests.support.plans import pin_for
from tests.support.server import Reply
from tests.support.stand_in_wheels import package
from tfrevive.catalog.model import Download, Own, OwnArchive, Tool, Wheels
from tfrevive.core.cache import create_cache
from tfrevive.core.errors import ReviveError
from tfrevive.core.ownership import is_ours
from tfrevive.toolchain.single_file import obtain
from tfrevive.toolchain.sources import Sources

LIBRARY, WHEEL = "libcompiler.so.470", "thing-1-cp38-none-any.whl"
CODE = bytes(range(256)) * 40


@pytest.fixture
def get(cache):
    create_cache(cache)
    return lambda tool, **where: obtain(tool, cache, Sources(**where), Path(sys.executable))


def compiler(server, runfile):
    server.files["driver.run"] = runfile
    source = Download(pin_for("driver.run", runfile, server.url), "driver")
    content = replace(pin_for(LIBRARY, CODE, ""), url=None)
    return Tool(kind="ptx-compiler", label="470", source=source, content=content)


@pytest.fixture
def official(server, tmp_path, monkeypatch):
    server.files[WHEEL] = data = package(tmp_path / "made", "thing", "").read_bytes()
    page = f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>'.encode()
    server.faults["simple/thing/"] = [Reply(200, page, {"Content-Type": "text/html"})] * 3
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    for name in ("PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS"):
        monkeypatch.delenv(name, raising=False)
    pin = replace(pin_for(WHEEL, data, ""), url=None)
    return Tool(kind="tensorflow-wheel", label="1", source=Wheels((pin,)), content=pin)


def test_the_library_is_taken_from_the_runfile_once(get, server):
    tool = compiler(server, driver_runfile(LIBRARY, CODE))
    assert get(tool).read_bytes() == CODE
    assert is_ours(get(tool))
    assert len(server.requests) == 1


def test_the_library_alone_in_a_mirror_spares_the_runfile(get, server, tmp_path):
    (tmp_path / LIBRARY).write_bytes(CODE)
    assert get(compiler(server, b"unused"), mirror=tmp_path).read_bytes() == CODE
    assert server.requests == []


@pytest.mark.parametrize(
    ("runfile", "words"),
    [
        (driver_runfile(LIBRARY, CODE + b"!"), "from driver.run, has sha256"),
        (driver_runfile("other.so", CODE), f"does not hold {LIBRARY}"),
        (driver_runfile(LIBRARY, CODE)[:-200], "not a whole tar archive"),
        (b"<html>Not found", "not the runfile of an NVIDIA driver"),
    ],
    ids=["other library", "no library", "cut short", "web page"],
)
def test_a_users_runfile_that_will_not_do(get, server, tmp_path, cache, runfile, words):
    (tmp_path / "driver.run").write_bytes(runfile)
    with pytest.raises(ReviveError, match=words):
        get(replace(compiler(server, b""), source=OwnArchive(tmp_path / "driver.run")))
    assert not list(cache.downloads.glob(f"{LIBRARY}*"))


def test_without_a_network_the_error_names_the_other_way(get, server):
    with pytest.raises(ReviveError, match=r"(?s)driver.run.*--set ptx-compiler=PATH"):
        get(compiler(server, b"unused"), offline=True)


def test_pip_gets_the_wheel_and_a_damaged_copy_is_got_again(get, official, server):
    with pytest.raises(ReviveError, match=f"(?s){WHEEL}.*--offline"):
        get(official, offline=True)
    file = get(official)
    file.write_bytes(file.read_bytes()[:100])
    assert get(official).read_bytes() == server.files[WHEEL]
    server.requests.clear()
    assert get(official) == file
    assert server.requests == []


def test_a_wheel_with_another_checksum_is_not_kept(get, official, cache):
    wrong = replace(official.content, sha256="0" * 64)
    with pytest.raises(ReviveError, match="from the package index, has sha256"):
        get(replace(official, content=wrong))
    assert not list(cache.downloads.glob(f"{WHEEL}*"))


def test_a_users_copy_is_verified_and_used_where_it_is(get, official, server, tmp_path):
    (own := tmp_path / "mine.whl").write_bytes(data := server.files[WHEEL])
    assert get(replace(official, source=Own(own))) == own
    own.write_bytes(data[::-1])
    with pytest.raises(ReviveError, match=r"mine.whl has sha256"):
        get(replace(official, source=Own(own)))
    assert own.read_bytes() == data[::-1]
