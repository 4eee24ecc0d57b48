import sys

import pytest

from tests.bench.targets import Target, run_benchmarks
from tests.support.needs import program


def quick():
    yield Target("the ratio", 0.6, "at most", 0.6)


def slow():
    yield Target("the ratio", 0.6667, "at most", 0.6)
    yield Target("the answer", True, "equal to", True)
    yield Target("the peak in MiB", 300, "under", 300)


def test_nothing_missed_is_exit_status_0(capsys):
    assert run_benchmarks({"quick": quick, "slow": slow}, ["quick"]) == 0
    assert capsys.readouterr().out == "Every target was met.\n"


@pytest.mark.parametrize("ci", ["", "true"])
@pytest.mark.parametrize(
    ("mishap", "reason"),
    [
        (lambda: 1 / 0, "division by zero"),
        (lambda: sys.exit("no automaton"), "no automaton"),
        (lambda: program("absent-program"), "absent-program is not installed"),
    ],
)
def test_each_miss_is_named_and_the_rest_still_run(monkeypatch, ci, mishap, reason):
    def broken():
        yield Target("the time", 3, "under", 2)
        mishap()

    monkeypatch.setenv("CI", ci)
    lines = run_benchmarks({"broken": broken, "quick": quick, "slow": slow}, []).splitlines()
    unmeasured = lines.pop(2)
    assert unmeasured.startswith("  broken: its remaining targets were not measured")
    assert reason in unmeasured
    assert lines == [
        "Missed targets:",
        "  broken: the time is 3, and should be under 2",
        "  slow: the ratio is 0.6667, and should be at most 0.6",
        "  slow: the peak in MiB is 300, and should be under 300",
    ]


def test_an_unknown_name_runs_nothing():
    message = run_benchmarks({"setup": pytest.fail, "idle": pytest.fail}, ["setup", "idel"])
    assert message.startswith("There is no benchmark 'idel'. Did you mean 'idle'?")
