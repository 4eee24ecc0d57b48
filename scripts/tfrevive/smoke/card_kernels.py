"""Runs the families of kernels on a card, and tells a wrong card from a check that cannot run."""

import json
import re
import signal
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tfrevive.core.errors import errors_in
from tfrevive.core.process import Result
from tfrevive.diagnose.failure import explained
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.probing import probe
from tfrevive.smoke.report import Check, TurnedAway, Unfinished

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
# For a retargeted TensorFlow that calls CUDA 10.2 across a bridge.
BRIDGE_FAMILIES = ("elementwise", "FFT", "Cholesky", "sparse", "products")
MOST_KERNELS_SHOWN = 4
_CASE = re.compile(r"^Case: (.*)\n", re.MULTILINE)
# TensorFlow's log marks a fatal error with F.
_FATAL = re.compile(r"^(?:\S+ \S+ )?F \S+\] (.*)", re.MULTILINE)

# Every probe words a wrong value so.
_WRONG_VALUE = " instead of "
# That is the wheel's doing, and the card gets no work from it anyway.
_TURNED_AWAY = "It created no GPU device."
_EXCUSES = {
    "The card is busy.": (
        r"DEVICES?_UNAVAILABLE|busy or unavailable|PrimaryCtxRetain: CUDA_ERROR_INVALID_DEVICE"
    ),
    # Making a handle is the first thing for which cuBLAS and cuDNN need memory.
    "The card has too little free memory.": (
        r"OUT_OF_MEMORY|out of memory|ResourceExhausted|_ALLOC_FAILED|create cu(blas|dnn) handle"
    ),
}
_MAKE_ROOM = "Close the programs that use the card or much memory, and run the same command again."
# TensorFlow tries any ptxas that the system has, and does without if that one is too new.
_HARMLESS = re.compile(r".*redzone_allocator.*")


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


def judged(check: Check, result: Result, detail: str) -> Check:
    """`detail` is all that the probe said of this check, and `result` is how the probe ended."""
    failed, where = check.status == "failed", f"The full output is in {result.log}"
    if _WRONG_VALUE in detail:
        return replace(check, cure=where)
    said = detail + result.output if failed else detail
    excuses = [excuse for excuse, signs in _EXCUSES.items() if re.search(signs, said)]
    if failed and (result.exceeded == "time" or result.code == -signal.SIGKILL):
        excuses.append("It was stopped, for lack of time or of memory.")
    if excuses:
        reason = f"It could not run. {excuses[0]}\n{check.reason}"
        return Unfinished(check.name, "failed", reason, _MAKE_ROOM)
    if not failed:
        return check
    # Only a failure should pay for loading the faults.
    from tfrevive.diagnose.explain import explain_text

    faults = errors_in(explain_text(_HARMLESS.sub("", result.output)))
    kind = TurnedAway if _TURNED_AWAY in detail else Check
    cure = f"{explained(faults)}\n{where}" if faults else where
    return kind(check.name, "failed", check.reason, cure)
