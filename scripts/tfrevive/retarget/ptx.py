"""Rewrites PTX for capability 3.5 as PTX for 3.0 that computes the same.

An instruction that is not handled here stays as it is, and the compiler refuses it if 3.0 lacks it.
"""

import re
from itertools import count

from tfrevive.core.errors import ReviveError
from tfrevive.plan.resolve import DEFAULT_TARGET

OLD, NEW = 35, 30
_TARGET = re.compile(rb"^\.target .*", re.MULTILINE)
# The read-only cache only makes a load quicker.
_CACHED_LOAD = b"ld.global.nc."
_MAXIMUM = re.compile(
    rb"^[ \t]*atom\.global\.max\.u64\s+(%\w+),\s*(\[%\w+(?:\+-?\d+)?\]),\s*(%\w+);", re.MULTILINE
)
# The swap takes place only if nobody has written since the read, and gives the value from before.
# One thread of a warp always gets through, so threads that run in step cannot block each other.
_LOOP = """{{
.reg .b64 %revive_seen, %revive_larger, %revive_before;
.reg .pred %revive_lost;
ld.volatile.global.u64 %revive_before, {address};
revive_retry_{number}:
mov.b64 %revive_seen, %revive_before;
max.u64 %revive_larger, %revive_seen, {value};
atom.global.cas.b64 %revive_before, {address}, %revive_seen, %revive_larger;
setp.ne.u64 %revive_lost, %revive_before, %revive_seen;
@%revive_lost bra revive_retry_{number};
mov.b64 {result}, %revive_before;
}}"""


def rewrite(ptx: bytes, module: str) -> tuple[bytes, dict[str, int]]:
    """Also gives how often each instruction was replaced."""
    if (targets := _TARGET.findall(ptx)) != [b".target sm_%d" % OLD]:
        raise cannot(f"The PTX of {module} is not plainly for sm_{OLD}: it has {targets}.")
    numbers = count()

    def loop(match: re.Match[bytes]) -> bytes:
        operands = dict(zip(("result", "address", "value"), match.groups(), strict=True))
        words = {name: text.decode() for name, text in operands.items()}
        return _LOOP.format(number=next(numbers), **words).encode()

    loads, maximums = ptx.count(_CACHED_LOAD), 0
    ptx = ptx.replace(targets[0], b".target sm_%d" % NEW).replace(_CACHED_LOAD, b"ld.global.")
    if b"atom.global.max.u64" in ptx:
        ptx, maximums = _MAXIMUM.subn(loop, ptx)
    return ptx, {"ld.global.nc": loads, "atom.global.max.u64": maximums}


def cannot(cause: str) -> ReviveError:
    cure = f"No wheel is made, as it could compute wrongly. Use --target={DEFAULT_TARGET} instead."
    return ReviveError(cause, cure)
