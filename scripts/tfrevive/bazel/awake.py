"""Keeps the machine from suspending, where the system allows it."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from tfrevive.core.console import say
from tfrevive.core.process import held

REFUSAL_SECONDS = 0.3
# Each holds its lock for as long as `cat` runs.
_INHIBITORS = (
    ("systemd-inhibit", "--what=sleep:idle", "--who=tf-revive", "--why=Building TensorFlow", "cat"),
    ("caffeinate", "-i", "cat"),
)
_UNABLE = "    This system gives no way to prevent suspending. For a long build, turn that off."


@contextmanager
def staying_awake() -> Iterator[None]:
    command = next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None)
    if not command:
        say(_UNABLE)
        yield
        return
    with held(command, os.environ) as inhibitor:
        with suppress(subprocess.TimeoutExpired):
            inhibitor.wait(REFUSAL_SECONDS)
            say(_UNABLE)
        yield
