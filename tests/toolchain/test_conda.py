import io
import json
import sys
import tarfile

import pytest

from tests.support.command import call
from tests.support.server import Server
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import sha256_of
from tfrevive.toolchain import conda

LINK = """
from pathlib import Path
from tfrevive.toolchain.conda import link
link([Path("tiny-1-0.tar.bz2")], Path("new"), Path("final"), Path("scratch"))
"""
SOLVE = """
from tfrevive.toolchain.conda import solve
print(*(pin.file for pin in solve(["tiny"], False)))
"""
# The real crash needs bad luck, in about one run of 200. This notes each run that takes the risk.
AT_SHUTDOWN = """
import atexit, contextlib, os, pathlib

@atexit.register
def note_threads():
    with open(os.environ["THREADS"], "a") as notes:
        for name in pathlib.Path("/proc/self/task").glob("*/comm"):
            with contextlib.suppress(OSError):
                notes.write(name.read_text())
"""


def package(folder, name, *depends):
    index = {"name": name, "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}
    index["depends"] = depends
    members = {"info/index.json": json.dumps(index), "info/files": "file\n", "file": "content"}
    with tarfile.open(file := folder / f"{name}-1-0.tar.bz2", "w:bz2") as archive:
        for path, text in members.items():
            (member := tarfile.TarInfo(path)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return file.name, {**index, "sha256": sha256_of(file), "size": file.stat().st_size}


@pytest.fixture(autouse=True)
def channel(tmp_path, monkeypatch):
    packages = dict([package(tmp_path, "tiny", "needed"), package(tmp_path, "needed")])
    with Server() as server:
        for subdir, listed in {"noarch": packages, "linux-64": {}}.items():
            index = tmp_path / f"{subdir}.json"
            index.write_text(json.dumps({"info": {"subdir": subdir}, "packages": listed}))
            server.files[f"conda-forge/{subdir}/repodata.json"] = index
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", server.url)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
        yield


@pytest.fixture
def no_certificates(tmp_path, monkeypatch):
    (tmp_path / "none").mkdir()
    (tmp_path / "none.pem").touch()
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path / "none"))


def test_unpacking_needs_no_certificates(tmp_path, no_certificates):
    call(sys.executable, "-c", LINK, cwd=tmp_path)
    assert (tmp_path / "new/file").read_text() == "content"


def test_solving_with_no_certificates_is_an_error_with_a_cure(no_certificates):
    with pytest.raises(ReviveError, match=r"(?s)Cannot solve tiny.*certificates"):
        conda.solve(["tiny"], False)


@pytest.mark.parametrize("script", [LINK, SOLVE], ids=["link", "solve"])
def test_no_python_shuts_down_beside_rattlers_threads(tmp_path, script):
    (tmp_path / "sitecustomize.py").write_text(AT_SHUTDOWN)
    env = {"PYTHONPATH": tmp_path, "THREADS": tmp_path / "threads"}
    call(sys.executable, "-c", script, cwd=tmp_path, env=env)
    names = (tmp_path / "threads").read_text().splitlines()
    assert {name[:6] for name in names} == {"python"}


@pytest.mark.parametrize(("standalone", "names"), [(True, ["tiny"]), (False, ["needed", "tiny"])])
def test_solving_gives_the_channels_checksums(tmp_path, standalone, names):
    files = [tmp_path / f"{name}-1-0.tar.bz2" for name in names]
    pins = conda.solve(["tiny ==1"], standalone)
    assert sorted((pin.file, pin.sha256, pin.size, pin.channel) for pin in pins) == [
        (file.name, sha256_of(file), file.stat().st_size, "conda-forge/noarch") for file in files
    ]


def test_an_absent_package_is_named():
    with pytest.raises(ReviveError, match=r"(?s)Cannot solve absent.*No candidates.*absent"):
        conda.solve(["absent"], False)


def test_a_damaged_package_is_an_error(tmp_path):
    (damaged := tmp_path / "tiny-1-0.tar.bz2").write_bytes(b"BZh9")
    with pytest.raises(ReviveError, match="Cannot install final"):
        conda.link([damaged], tmp_path / "new", tmp_path / "final", tmp_path / "scratch")


def test_a_users_file_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "rattler.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    assert [pin.file for pin in conda.solve(["needed"], False)] == ["needed-1-0.tar.bz2"]
