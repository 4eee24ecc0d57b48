"""Has an environment use the libstdc++ that came with its Python, where the system's is older.

A process keeps the first libstdc++ that it loads, and a wheel's libraries look for the system's.
So without this, what works would depend on the system and on the order of a script's imports.
"""

from pathlib import Path

from tfrevive.machine.detect import newest_glibcxx, this_machine
from tfrevive.machine.profile import Profile
from tfrevive.plan.profile_rules import reaches
from tfrevive.runtime.start_up import add_at_start_up

PRELOAD = "tf-revive-libstdcxx.pth"
_LIBRARY = "lib/libstdc++.so.6"
# Python runs this line as it starts. LD_LIBRARY_PATH would reach every other program too.
_LINE = f"import ctypes, sys; ctypes.CDLL(sys.base_prefix + '/{_LIBRARY}')"


def prefer_pinned_libstdcxx(python: Path, packages: Path, machine: Profile | None = None) -> None:
    """`python` is the prefix of a pinned Python."""
    pinned = newest_glibcxx(python / _LIBRARY) if (python / _LIBRARY).exists() else None
    if pinned and not reaches((machine or this_machine()).glibcxx, pinned):
        add_at_start_up(packages / PRELOAD, _LINE)
