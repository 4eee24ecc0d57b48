"""Tells a card that is wrong from a check that merely could not run, and finds the cure."""

import re
import signal
from dataclasses import replace

from tfrevive.core.findings import errors_in
from tfrevive.core.process import Result
from tfrevive.diagnose.failure import explained
from tfrevive.smoke.report import Check, Unfinished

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
    kind = Unfinished if _TURNED_AWAY in detail else Check
    cure = f"{explained(faults)}\n{where}" if faults else where
    return kind(check.name, "failed", check.reason, cure)
