"""The order of the work. Real modules are converted in the integration tests."""

import threading
from types import SimpleNamespace

import pytest

from tfrevive.core.errors import ReviveError
from tfrevive.retarget import conversion

MODULES = [
    SimpleNamespace(library="a.so", number=number, ptx=SimpleNamespace(size=size))
    for number, size in enumerate([5, 90, 20, 70])
]


def converting(monkeypatch, act):
    def stand_in(modules, compiler):
        for module in modules:
            act(module)
            yield SimpleNamespace(module=module)

    monkeypatch.setattr(conversion, "convert", stand_in)
    monkeypatch.setattr(conversion, "BATCH_BYTES", 0)


def test_the_longest_goes_first_and_the_results_keep_their_order(monkeypatch, capsys):
    started = []
    converting(monkeypatch, lambda module: started.append(module.ptx.size))
    monkeypatch.setattr(conversion, "PLAIN_EVERY_SECONDS", 0)
    assert [it.module for it in conversion.convert_all(MODULES, None, 1)] == MODULES
    assert started == [90, 70, 20, 5]
    assert "1 of 4 modules, 49% of the code" in capsys.readouterr().err


def test_every_job_is_used(monkeypatch):
    together = threading.Barrier(4, timeout=30)
    converting(monkeypatch, lambda module: together.wait())
    assert len(conversion.convert_all(MODULES, None, 4)) == 4


def test_small_modules_share_a_process(monkeypatch):
    batches = []
    monkeypatch.setattr(conversion, "BATCH_BYTES", 95)
    monkeypatch.setattr(conversion, "convert", lambda modules, _: batches.append(modules) or [])
    conversion.convert_all(MODULES, None, 1)
    assert [[it.ptx.size for it in batch] for batch in batches] == [[90], [70, 20, 5]]


def test_however_many_jobs_only_so_much_is_compiled_at_once(monkeypatch):
    """The two longest would pass the limit together, so the shorter ones go ahead of the second."""
    started, together = [], threading.Barrier(3, timeout=30)

    def act(module):
        started.append(module.ptx.size)
        if module.ptx.size != 70:
            together.wait()

    converting(monkeypatch, act)
    monkeypatch.setattr(conversion, "MOST_BYTES_AT_ONCE", 120)
    assert len(conversion.convert_all(MODULES, None, 4)) == 4
    assert started[-1] == 70


def test_one_failure_ends_the_run(monkeypatch):
    started = []

    def fail(module):
        started.append(module.number)
        raise ReviveError("refused", "")

    converting(monkeypatch, fail)
    with pytest.raises(ReviveError, match="refused"):
        conversion.convert_all(MODULES, None, 1)
    assert started == [1]
