"""Shared by the check scripts, which run in a target's own Python: 3.6 or later.

Usage of each script: SCRIPT RESULTS-FILE CHECK... It adds one line of JSON for each check.
"""

import json
import sys
import traceback
from typing import Any, Callable, Dict, List

TOLERANCE = 1e-3


class Wrong(Exception):
    """A check ran, and did not get what it should."""


def flatten(value: Any) -> List[float]:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [number for item in value for number in flatten(item)]
    return [float(value)]


def expect(got: Any, wanted: Any) -> str:
    got, wanted = flatten(got), flatten(wanted)
    if len(got) != len(wanted):
        raise Wrong(f"It gave {len(got)} values instead of {len(wanted)}.")
    for index, (a, b) in enumerate(zip(got, wanted)):
        # Written this way round so that NaN fails.
        if not abs(a - b) <= TOLERANCE * max(1.0, abs(b)):
            raise Wrong(f"Value {index} is {a:.6g} instead of {b:.6g}.")
    return f"All {len(got)} values are right."


def pattern(rows: int, columns: int) -> List[List[float]]:
    """A fixed matrix with no symmetry for a mistake to hide behind."""
    return [[(7 * r + 3 * c * c + 1) % 11 / 5 - 1 for c in range(columns)] for r in range(rows)]


def both_ends(message: str) -> str:
    """TensorFlow can put a whole traceback between the start of a message and its cause."""
    return message if len(message) <= 600 else f"{message[:200]} [...] {message[-400:]}"


def record(results: str, name: str, ok: bool, detail: str) -> None:
    with open(results, "a") as file:
        print(json.dumps({"name": name, "ok": ok, "detail": detail}), file=file)


def main(checks: Dict[str, Callable[[], str]]) -> None:
    results, *names = sys.argv[1:]
    for name in names:
        try:
            ok, detail = True, checks[name]()
        except Wrong as error:
            ok, detail = False, str(error)
        except Exception as error:
            traceback.print_exc()
            ok, detail = False, f"{type(error).__name__}: {both_ends(str(error).strip())}"
        record(results, name, ok, detail)
        if not ok and name in ("import", "device"):
            break
