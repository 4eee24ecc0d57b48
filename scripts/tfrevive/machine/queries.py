"""Puts questions to a machine's own programs and files, any of which may be absent or broken."""

import os
import shutil
from pathlib import Path

from tfrevive.core.errors import ReviveError
from tfrevive.core.process import SYSTEM_PATH, run

# A driver can take many seconds to wake a sleeping card.
PATIENCE_SECONDS = 30.0
MOST_LINES = 20_000


class Unanswered(Exception):
    """The message is a sentence that says what the program did instead."""


class NotInstalled(Unanswered):
    pass


class TimedOut(Unanswered):
    pass


def ask(program: str, *arguments: str) -> str:
    """The program's output. It gets the user's environment, which can select drivers."""
    if not (path := shutil.which(program) or shutil.which(program, path=SYSTEM_PATH)):
        raise NotInstalled(f"{program} is not installed.")
    try:
        result = run(
            [path, *arguments],
            env={**os.environ, "LC_ALL": "C"},
            timeout=PATIENCE_SECONDS,
            most_lines=MOST_LINES,
            keep=None,
        )
    except ReviveError as error:
        raise Unanswered(error.cause) from error
    if result.ok:
        return result.output
    said = " ".join(result.output.split())[:240]
    failure = TimedOut if result.exceeded == "time" else Unanswered
    raise failure(f"{program} {result.ending}" + (f': "{said}"' if said else "."))


def file_text(file: Path) -> str:
    """The text of a file in /proc or /sys, or nothing if it cannot be read."""
    try:
        return file.read_text("utf-8", errors="replace")
    except OSError:
        return ""
