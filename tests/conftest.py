import signal
import socket

import pytest
from hypothesis import settings

from tests.support.server import Server
from tfrevive.core.folders import Cache

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Started as a background job, pytest ignores SIGINT, and so would every program that it starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Whatever a test does in this process, it cannot reach another machine."""
    resolve = socket.getaddrinfo

    def guarded(host, *rest, **more):
        assert host in ("127.0.0.1", "localhost"), f"a test tried to reach {host}"
        return resolve(host, *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@pytest.fixture(autouse=True, scope="session")
def no_system_bus():
    """A build asks systemd to keep the machine awake. In tests it finds nobody to ask."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBUS_SYSTEM_BUS_ADDRESS", "unix:path=/dev/null/absent")
        yield


@pytest.fixture(autouse=True, scope="session")
def not_through_the_script():
    """Otherwise cures would name the scripts/run that has started the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("TF_REVIVE_RUN", raising=False)
        yield


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TF_REVIVE_HOME", str(tmp_path_factory.mktemp("c") / "home"))
    return Cache.default()


@pytest.fixture
def server():
    with Server() as running:
        yield running
