import gzip
import random
import socket
import threading
import time
import tracemalloc
from dataclasses import replace
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from tests.support.plans import pin_for
from tests.support.server import Reply, Server, private_certificate
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.ownership import EVERYTHING, claim
from tfrevive.core.process import CERTIFICATE_FILES
from tfrevive.toolchain import transfer
from tfrevive.toolchain.download import fetch
from tfrevive.toolchain.sources import Sources

DATA = random.Random(0).randbytes(300_000)


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(transfer, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def pin(server):
    server.files["tool.tar"] = DATA
    return pin_for("tool.tar", DATA, server.url)


@pytest.fixture
def dead_url():
    with socket.socket() as bound_but_not_listening:
        bound_but_not_listening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound_but_not_listening.getsockname()[1]}"


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def failure(pins, folder, sources=None):
    with pytest.raises(ReviveError) as caught:
        fetch(pins, folder, sources or Sources())
    return str(caught.value)


def test_a_file_is_downloaded_once(server, pin, tmp_path):
    fetch([pin, pin], tmp_path, Sources())
    fetch([pin], tmp_path, Sources())
    assert files(tmp_path) == {"tool.tar": DATA}
    assert len(server.requests) == 1


def test_downloads_run_side_by_side(server, tmp_path):
    together = threading.Barrier(3, timeout=20)
    for name in "abc":
        server.files[name], server.faults[name] = DATA, [together.wait]
    fetch([pin_for(name, DATA, server.url) for name in "abc"], tmp_path, Sources())
    assert not together.broken
    assert len(files(tmp_path)) == 3


def test_a_large_file_is_streamed(server, tmp_path):
    large = tmp_path / "large"
    large.write_bytes(bytes(64 << 20))
    server.files["large"] = large
    pin = pin_for("large", large.read_bytes(), server.url)
    tracemalloc.start()
    fetch([pin], tmp_path / "out", Sources())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20


def test_a_line_that_keeps_dropping_is_resumed_to_the_end(server, pin, tmp_path):
    server.faults["tool.tar"] = [("cut", 40_000)] * 7
    fetch([pin], tmp_path, Sources())
    assert files(tmp_path) == {"tool.tar": DATA}
    assert [r for _, r in server.requests] == [None, *(f"bytes={n * 40_000}-" for n in range(1, 8))]


def test_a_truncated_download_is_not_finished_and_a_later_run_resumes_it(server, pin, tmp_path):
    server.faults["tool.tar"] = [("cut", 1000), *[("cut", 0)] * 4]
    assert "cut short" in failure([pin], tmp_path)
    assert files(tmp_path) == {"tool.tar.part": DATA[:1000]}
    fetch([pin], tmp_path, Sources())
    assert server.requests[-1] == ("tool.tar", "bytes=1000-")
    assert files(tmp_path) == {"tool.tar": DATA}


@pytest.mark.parametrize("honours_ranges", [True, False])
@pytest.mark.parametrize("left", [DATA[:99], DATA, b"junk", DATA + b"x"], ids=len)
def test_any_leftover_part_ends_in_the_right_file(server, pin, tmp_path, left, honours_ranges):
    server.honours_ranges = honours_ranges
    (tmp_path / "tool.tar.part").write_bytes(left)
    claim(tmp_path / "tool.tar.part", EVERYTHING)
    fetch([pin], tmp_path, Sources())
    assert files(tmp_path) == {"tool.tar": DATA}


def test_a_browsers_part_of_the_same_name_is_left_alone(pin, tmp_path):
    (tmp_path / "tool.tar.part").write_bytes(b"theirs")
    fetch([pin], tmp_path, Sources())
    assert files(tmp_path) == {"tool.tar": DATA, "tool.tar.part": b"theirs"}


@pytest.mark.parametrize("status", [200, 206])
@pytest.mark.parametrize("length", [{}, {"Content-Length": "12"}])
def test_a_login_page_does_not_cost_what_has_arrived(server, pin, tmp_path, status, length):
    page = Reply(status, b"<html>Log in", {"Content-Type": "text/html", **length})
    server.faults["tool.tar"] = [("cut", 200_000), page, page]
    assert "want you to log in" in failure([pin], tmp_path)
    assert files(tmp_path) == {"tool.tar.part": DATA[:200_000]}


@pytest.mark.parametrize("size", [len(DATA), None])
def test_a_reply_with_no_length_that_ends_early_is_resumed(server, pin, tmp_path, size):
    server.faults["tool.tar"] = [Reply(200, DATA[:1000])]
    fetch([replace(pin, size=size)], tmp_path, Sources())
    assert server.requests == [("tool.tar", None), ("tool.tar", "bytes=1000-")]
    assert files(tmp_path) == {"tool.tar": DATA}


@pytest.mark.parametrize(
    ("asked", "least", "most"),
    [("20", 20, 20), (lambda: formatdate(time.time() + 90), 60, 90), ("soon", 0, 1)],
)
def test_it_waits_as_long_as_the_server_asks(server, pin, tmp_path, asked, least, most):
    header = {"Retry-After": asked() if callable(asked) else asked}
    server.faults["tool.tar"], waits = [Reply(429, headers=header)], []
    stop = SimpleNamespace(wait=waits.append, is_set=bool)
    transfer.Transfer(pin, tmp_path / pin.file, lambda *_: None, stop).from_url(pin.url)
    assert [least <= seconds <= most for seconds in waits] == [True]
    assert files(tmp_path) == {"tool.tar": DATA}


def test_a_wait_past_the_limit_is_refused_at_once(server, pin, tmp_path):
    server.faults["tool.tar"] = [Reply(503, headers={"Retry-After": "3600"})]
    assert "wait of 1 h 0 min, and the limit is 5 min" in failure([pin], tmp_path)
    assert len(server.requests) == 1


def test_a_busy_server_is_retried_and_a_refusal_is_not(server, pin, tmp_path):
    server.faults["tool.tar"] = [503, 429, 403]
    assert "HTTP status 403" in failure([pin], tmp_path)
    assert len(server.requests) == 3


def test_a_wrong_checksum_leaves_nothing(server, pin, tmp_path):
    server.files["tool.tar"] = b"<html>Please log in</html>"
    assert "wrong checksum: its 26 bytes" in failure([pin], tmp_path)
    assert files(tmp_path) == {}


def test_a_file_larger_than_its_pin_is_refused(pin, tmp_path):
    assert "larger than the 10 bytes" in failure([replace(pin, size=10)], tmp_path)
    assert files(tmp_path) == {}


def test_an_archive_labelled_as_gzip_encoding_is_kept_as_it_is(server, tmp_path):
    server.files["a.tgz"] = packed = gzip.compress(DATA)
    server.extra_headers["Content-Encoding"] = "gzip"
    fetch([pin_for("a.tgz", packed, server.url)], tmp_path, Sources())
    assert files(tmp_path) == {"a.tgz": packed}


def test_every_missing_file_is_named_at_once(server, pin, dead_url, tmp_path):
    lost = [pin_for(f"lost{n}", bytes(n), dead_url) for n in range(9)]
    lost.append(pin_for("gone", b"?", server.url))
    message = failure([*lost, pin], tmp_path)
    for each in lost:
        assert f"{each.file}\n    sha256 {each.sha256}\n    {each.url}: " in message
    assert "10 of 11 files" in message
    assert f"in {tmp_path}" in message
    assert files(tmp_path) == {"tool.tar": DATA}


def test_a_wrong_file_put_there_by_hand_is_set_aside_not_lost(pin, tmp_path):
    (tmp_path / "tool.tar").write_bytes(b"another version")
    fetch([pin], tmp_path, Sources())
    assert sorted(files(tmp_path).values(), key=len) == [b"another version", DATA]
    assert files(tmp_path)["tool.tar"] == DATA


def test_a_mirror_folder_comes_first_and_a_bad_copy_is_passed_over(server, pin, tmp_path):
    mirror = tmp_path / "my mirror"
    mirror.mkdir()
    (mirror / "tool.tar").write_bytes(DATA)
    fetch([pin], tmp_path / "one", Sources.parse(mirror.as_uri(), False))
    assert server.requests == []
    (mirror / "tool.tar").write_bytes(DATA[:5])
    fetch([pin], tmp_path / "two", Sources.parse(str(mirror), False))
    assert files(tmp_path / "one") == files(tmp_path / "two") == {"tool.tar": DATA}
    assert files(mirror) == {"tool.tar": DATA[:5]}


def test_a_mirror_address_comes_first(server, pin, tmp_path):
    server.files["mirror/tool.tar"] = DATA
    fetch([pin], tmp_path, Sources.parse(f"{server.url}/mirror/", False))
    assert server.requests == [("mirror/tool.tar", None)]


def test_offline_asks_only_the_mirror_and_hides_its_password(server, pin, tmp_path):
    mirror = server.url.replace("//", "//me:secret@") + "/mirror"
    message = failure([pin], tmp_path, Sources.parse(mirror, True))
    assert server.requests == [("mirror/tool.tar", None)]
    assert "--offline" in message
    assert "secret" not in message


def test_a_mirror_that_is_not_there_is_bad_input():
    with pytest.raises(BadInput, match="not a folder"):
        Sources.parse("/no/such/folder", False)


def test_a_conda_package_comes_from_the_users_channel_alias(server, pin, tmp_path, monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", server.url)
    server.files["conda-forge/linux-64/tool.tar"] = DATA
    fetch([replace(pin, url=None, channel="conda-forge/linux-64")], tmp_path, Sources())
    assert server.requests == [("conda-forge/linux-64/tool.tar", None)]


def test_two_downloads_cannot_share_a_name(pin, tmp_path):
    assert "both called tool.tar" in failure([pin, replace(pin, sha256="0" * 64)], tmp_path)


def test_a_private_certificate_works_once_it_is_named(tmp_path, monkeypatch):
    for name in CERTIFICATE_FILES:
        monkeypatch.delenv(name, raising=False)
    certificate = private_certificate(tmp_path)
    with Server(certificate) as server:
        server.files["tool.tar"] = DATA
        pin = pin_for("tool.tar", DATA, server.url)
        assert "set SSL_CERT_FILE" in failure([pin], tmp_path / "out")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        fetch([pin], tmp_path / "out", Sources())
    assert files(tmp_path / "out") == {"tool.tar": DATA}
