"""Terminal output. Results go to standard output, and everything else to standard error."""

import io
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tfrevive.core.secrets import scrubbed, without_credentials

MOST_LISTED = 10
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_steps: list[tuple[str, float]] = []
_answers: list[object] = []


def printable(text: str) -> str:
    """Spell out control characters, so that a file name or a log cannot steer the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], without_credentials(text))


def program() -> list[str]:
    """The words with which the user has started tf-revive. scripts/run notes its own."""
    started, script = Path(sys.argv[0]), os.environ.get("TF_REVIVE_RUN")
    as_module = "tfrevive" in started.parts[-3:] and not script
    name = "tf-revive" if started.name == "tf-revive" or as_module else "invoke"
    return [script, name] if script else [name]


def with_program(cure: str) -> str:
    """A cure writes each command as `invoke TASK`. This gives it the form that the user typed."""
    return re.sub(r"(?:(?<=`)|(?<=FILE \| ))invoke(?= )", lambda _: shlex.join(program()), cure)


def _with_programs(table: dict[str, Any]) -> dict[str, Any]:
    return {**table, "cure": with_program(table["cure"])} if "cure" in table else table


def show(text: str) -> None:
    print(printable(text), flush=True)


def show_json(value: object) -> None:
    _answers.append(value)
    plain = json.loads(json.dumps(scrubbed(value)), object_hook=_with_programs)
    print(json.dumps(plain, indent=2), flush=True)


def show_refusal_as_json(cause: str, cure: str) -> None:
    """Unless there is an answer already, which then holds the reason."""
    if not _answers:
        show_json({"ok": False, "error": {"cause": cause, "cure": cure}})


def start_output() -> None:
    """What the terminal's encoding cannot show is spelled out, as it is on standard error."""
    _answers.clear()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def say(text: str) -> None:
    sys.stderr.write(printable(text) + "\n")
    sys.stderr.flush()


def confirmed(question: str) -> bool:
    """No answer, as from a script, is a no."""
    say(f"{question} [y/N]")
    return bool(sys.stdin) and sys.stdin.readline().strip().lower() in ("y", "yes")


def redraw(text: str) -> None:
    """Replace the terminal's last line. Anywhere else it does nothing."""
    if sys.stderr.isatty():
        sys.stderr.write(f"\r\x1b[K{text}")
        sys.stderr.flush()


@contextmanager
def step(title: str) -> Iterator[None]:
    say(f"==> {title}")
    started = time.monotonic()
    yield
    _steps.append((title, time.monotonic() - started))
    say(f"    done in {time_text(_steps[-1][1])}")


def say_step_times() -> None:
    if _steps:
        rows = [*_steps, ("in all", sum(seconds for _, seconds in _steps))]
        say("\n".join(["Step times:", *(f"  {time_text(s):>11}  {title}" for title, s in rows)]))


def listed(names: Sequence[str], indent: str = "  ") -> str:
    more = [f"and {len(names) - MOST_LISTED:,} more"] if len(names) > MOST_LISTED else []
    return "\n".join(indent + name for name in [*names[:MOST_LISTED], *more])


def time_text(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def size_text(size: int) -> str:
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} bytes"
