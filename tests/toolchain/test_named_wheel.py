"""--wheel with a name or an address. pip is real, and its index is a folder."""

import base64
import hashlib

import pytest

from tests.support.binaries import wheel
from tfrevive.catalog.load import load_catalog
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import sha256_of
from tfrevive.toolchain.single_file import named_wheel
from tfrevive.toolchain.sources import Sources

CATALOG = load_catalog()
TAG = "cp311-cp311-manylinux2014_x86_64"


def listed_wheel(folder, damage=""):
    def row(name, text):
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
        return f"{name},sha256={digest.decode().rstrip('=')},{len(text)}\n"

    members = {
        "mine.py": "pass",
        "mine-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n",
        "mine-1.0.dist-info/WHEEL": f"Wheel-Version: 1.0\nTag: {TAG}\n",
    }
    members["mine-1.0.dist-info/RECORD"] = "".join(row(*item) for item in members.items())
    return wheel(folder, {**members, "mine.py": f"pass{damage}"}, name="mine-1.0", tag=TAG)


@pytest.fixture
def get(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return lambda text, **more: named_wheel(text, None, CATALOG, cache, Sources(**more))


def test_a_name_is_fetched_once(get, tmp_path):
    checksum = sha256_of(file := listed_wheel(tmp_path))
    assert sha256_of(kept := get("Mine == 1.0")) == checksum
    file.unlink()
    assert get("mine==1", offline=True) == kept
    with pytest.raises(ReviveError, match=r"Did you mean '1\.0'\? Leave out --offline"):
        get("mine==1.1", offline=True)


def test_an_address_is_checked_against_its_checksum(get, server, tmp_path):
    file = listed_wheel(tmp_path)
    server.files[file.name] = file
    address = f"{server.url}/{file.name}#sha256="
    with pytest.raises(ReviveError, match="0" * 64):
        get(address + "0" * 64)
    assert get(address + sha256_of(file).upper()).read_bytes() == file.read_bytes()


def test_without_one_damage_is_still_found(get, server, tmp_path, capsys, cache):
    file = listed_wheel(tmp_path, damage="ed")
    server.files[file.name] = file
    with pytest.raises(ReviveError, match=r"mine\.py .* differs"):
        get(f"{server.url}/{file.name}")
    assert not list(cache.downloads.glob("*.whl"))
    listed_wheel(tmp_path)
    get(f"{server.url}/{file.name}")
    assert f"#sha256={sha256_of(file)}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "text", ["mine==", "mine==1.*", "--pre==1", "{}/releases", f"{{}}/a-1-{TAG}.whl#md5=0"]
)
def test_what_names_no_wheel(get, server, text):
    with pytest.raises(BadInput):
        get(text.format(server.url))
    assert not server.requests


def test_a_version_that_is_not_offered_names_its_neighbours(cache, get, tmp_path):
    for version in ("2.1", "2.8", "2.11", "2.90"):
        wheel(tmp_path, {}, name=f"mine-{version}", tag=TAG)
    with pytest.raises(ReviveError, match=r"Did you mean '2\.8' or '2\.11'\?"):
        named_wheel("mine==2.9", "3.11", CATALOG, cache, Sources())


@pytest.mark.parametrize("with_checksum", [False, True])
def test_a_file_from_an_address_never_stands_for_the_indexs(get, server, tmp_path, with_checksum):
    real = listed_wheel(tmp_path)
    server.files[real.name] = imitation = real.read_bytes()[:-2] + b"\x01\x00!"
    ending = f"#sha256={hashlib.sha256(imitation).hexdigest()}" * with_checksum
    assert get(f"{server.url}/{real.name}{ending}").read_bytes() == imitation
    assert get("mine==1.0").read_bytes() == real.read_bytes()
    get(f"{server.url}/{real.name}{ending}")
    assert get("mine==1.0", offline=True).read_bytes() == real.read_bytes()


def test_an_address_with_neither_tls_nor_a_checksum_is_refused(get, monkeypatch):
    monkeypatch.setattr(
        "tfrevive.toolchain.single_file.pip_download", lambda *_: pytest.fail("pip ran")
    )
    with pytest.raises(BadInput, match="https://"):
        get(f"http://files.example.org/mine-1.0-{TAG}.whl")


def test_a_signed_address_is_used_whole_and_shown_without_its_values(get, server, tmp_path, capsys):
    file, query = listed_wheel(tmp_path), "?X-Amz-Credential=s3cret&sig=s3cret"
    server.files[file.name + query] = file
    get(f"{server.url}/{file.name}{query}")
    with pytest.raises(ReviveError) as failure:
        get(f"{server.url}/{file.name}{query}2")
    assert "s3cret" not in f"{capsys.readouterr()}{failure.value}"
