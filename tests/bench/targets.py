"""Runs benchmarks to the end, whatever each does, and names every target that was missed."""

import operator
import traceback
from dataclasses import dataclass

import pytest

from tfrevive.core.errors import suggest

_RELATIONS = {"under": operator.lt, "at most": operator.le, "equal to": operator.eq}


@dataclass(frozen=True)
class Target:
    """A benchmark's `main` yields one of these for each figure that has a limit."""

    name: str
    measured: object
    relation: str
    limit: object

    @property
    def met(self):
        return _RELATIONS[self.relation](self.measured, self.limit)

    def __str__(self):
        measured, limit = (
            f"{it:.4g}" if isinstance(it, float) else it for it in (self.measured, self.limit)
        )
        return f"{self.name} is {measured}, and should be {self.relation} {limit}"


def misses(benchmark):
    """One that cannot finish has missed the targets that it did not reach."""
    try:
        yield from (str(target) for target in benchmark() if not target.met)
    # A part that is missing is reported in pytest's way, which is no Exception.
    except (Exception, SystemExit, pytest.skip.Exception, pytest.fail.Exception) as error:
        traceback.print_exc()
        reason = str(error).strip().rpartition("\n")[2]
        yield f"its remaining targets were not measured ({type(error).__name__}: {reason})"


def run_benchmarks(benchmarks, names):
    """Returns what `sys.exit` takes: 0, or the message to end with."""
    for name in names:
        if name not in benchmarks:
            return f"There is no benchmark '{name}'. {suggest(name, benchmarks)}"
    missed = [f"{name}: {it}" for name in names or benchmarks for it in misses(benchmarks[name])]
    if missed:
        return "\n  ".join(["Missed targets:", *missed])
    print("Every target was met.")
    return 0
