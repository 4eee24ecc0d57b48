"""Tells a card that is wrong from a check that merely could not run."""

import re
import signal

from tfrevive.core.process import Result
from tfrevive.smoke.report import Check, Unfinished

# Every probe words a wrong value so.
_WRONG_VALUE = " instead of "
_CAUSES = {
    "The card is busy.": (
        r"DEVICES?_UNAVAILABLE|busy or unavailable|PrimaryCtxRetain: CUDA_ERROR_INVALID_DEVICE"
    ),
    # Making a handle is the first thing for which cuBLAS and cuDNN need memory.
    "The card has too little free memory.": (
        r"OUT_OF_MEMORY|out of memory|ResourceExhausted|_ALLOC_FAILED|create cu(blas|dnn) handle"
    ),
}
CURE = "Close the programs that use the card or much memory, and run the same command again."


def excused(check: Check, result: Result, detail: str) -> Check:
    """`detail` is all that the probe said of this check, and `result` is how the probe ended."""
    if _WRONG_VALUE in detail:
        return check
    said = detail if check.status != "failed" else detail + result.output
    causes = [cause for cause, signs in _CAUSES.items() if re.search(signs, said)]
    if check.status == "failed" and (result.exceeded == "time" or result.code == -signal.SIGKILL):
        causes.append("It was stopped, for lack of time or of memory.")
    if not causes:
        return check
    return Unfinished(check.name, "failed", f"It could not run. {causes[0]}\n{check.reason}", CURE)
