"""Runs the families of kernels on one card, and words each family's result as a Check."""

import json
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tfrevive.core.process import Result
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.card_failures import judged
from tfrevive.smoke.probing import probe
from tfrevive.smoke.report import Check

FAMILIES = (
    "reductions",
    "where",
    "top_k",
    "sorting",
    "scans",
    "histograms",
    "gathers",
    "scatters",
    "atomics",
    "pooling",
    "batch norm",
)
MOST_KERNELS_SHOWN = 4
_CASE = re.compile(r"^Case: (.*)\n", re.MULTILINE)
# TensorFlow's log marks a fatal error with F.
_FATAL = re.compile(r"^(?:\S+ \S+ )?F \S+\] (.*)", re.MULTILINE)


def check_kernels(
    environment: Environment, variables: Mapping[str, str], families: Sequence[str] = FAMILIES
) -> Iterator[Check]:
    """One process serves until a family fails or crashes. The rest then get a new one."""
    waiting, log = list(families), environment.log
    while waiting:
        start = log.stat().st_size if log.exists() else 0
        outcome = probe(environment, waiting, variables, script="check_kernels")
        for check in outcome.checks:
            name = f"card {waiting.pop(0)}"
            if check.reason.startswith("{"):
                worded = _tallied(name, **json.loads(check.reason))
            else:
                worded = Check(name, "failed", _crash(outcome.result, log, start))
            yield judged(worded, outcome.result, check.reason)
            if check.status == "failed":
                break


def _tallied(name: str, ran: int, wrong: dict[str, list[str]], left_out: dict[str, str]) -> Check:
    notes = []
    for reason in dict.fromkeys(left_out.values()):
        titles = ", ".join(title for title in left_out if left_out[title] == reason)
        notes.append(textwrap.fill(f"Not run ({reason}): {titles}.", 100))
    if not ran:
        return Check(name, "not run", "\n".join(["No case could run.", *notes]))
    if not wrong:
        return Check(name, "passed", "\n".join([f"{ran} cases match the CPU's.", *notes]))
    lines = [f"{sum(map(len, wrong.values()))} of {ran} cases are wrong."]
    kernels = list(wrong.items())
    for title, faults in kernels[:MOST_KERNELS_SHOWN]:
        lines.append(f"{title}: {len(faults)} wrong, first at shape {faults[0]}")
    if rest := [f"{title}: {len(faults)}" for title, faults in kernels[MOST_KERNELS_SHOWN:]]:
        lines.append(textwrap.fill(f"Also wrong: {', '.join(rest)}.", 100))
    return Check(name, "failed", "\n".join([*lines, *notes]))


def _crash(result: Result, log: Path, start: int) -> str:
    # A Result keeps only the last lines, and a dying TensorFlow can write thousands.
    with log.open("rb") as file:
        file.seek(start)
        _, _, output = file.read().decode(errors="replace").lstrip().partition("\n")
    *earlier, last_words = _CASE.split(output)
    # Between two cases, the last one named can be of the family before.
    where = f" The last case begun was {earlier[-1]}." if earlier else ""
    causes = _FATAL.findall(last_words)[:1] or last_words.strip().splitlines()[-1:]
    return "\n".join([f"Python {result.ending}.{where}", *(cause[:300] for cause in causes)])
