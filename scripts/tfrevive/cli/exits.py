"""Turns failures and signals into one message and an exit code."""

import atexit
import errno
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType

from tfrevive.core.console import say, show_refusal_as_json, start_output
from tfrevive.core.errors import ReviveError
from tfrevive.core.folders import Cache

INTERRUPTED = 130


@contextmanager
def reporting(as_json: bool = False) -> Iterator[None]:
    # Children have their own session, so a closed terminal or a kill reaches them only through us.
    # A signal that is ignored, as under nohup, stays ignored.
    # Windows has no SIGHUP.
    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    handled = [n for n in endings if signal.getsignal(n) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, signal.default_int_handler)
    # A background job ignores SIGINT. So would our children, and then we could not stop them.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)
    start_output()

    def refusal(error: ReviveError) -> SystemExit:
        say(f"error: {error}")
        if as_json:
            show_refusal_as_json(error.cause, error.cure)
        return SystemExit(error.exit_code)

    try:
        yield
    except ReviveError as error:
        raise refusal(error) from None
    except BrokenPipeError:
        raise SystemExit(1) from None
    except OSError as error:
        raise refusal(_worded(error)) from None
    except KeyboardInterrupt:
        say(" ".join(words := ("Interrupted.", "The same command carries on from here.")))
        if as_json:
            show_refusal_as_json(*words)
        raise SystemExit(INTERRUPTED) from None
    finally:
        for number in handled:
            signal.signal(number, signal.SIG_DFL)


def _worded(error: OSError) -> ReviveError:
    path = Path(os.fsdecode(error.filename)) if isinstance(error.filename, str | bytes) else None
    full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    cure = "Free some disk space" if full else "Check that path and its permissions"
    if path and isinstance(error, PermissionError) and (theirs := _of_another_user(path)):
        try:
            owner = theirs.owner()
        except KeyError:
            owner = f"user {theirs.stat().st_uid}"
        cure = f"{theirs} belongs to {owner}. If it is meant to be yours, take it with chown"
    if not path or path.is_relative_to(Cache.default().root):
        cure += ", or move the cache with TF_REVIVE_HOME"
    return ReviveError(str(error), f"{cure}. Then run this again.")


def _of_another_user(path: Path) -> Path | None:
    """The path, or else the nearest folder above it that can be seen."""
    seen = next((place for place in (path, *path.parents) if os.path.exists(place)), None)
    return seen if seen and os.name == "posix" and seen.stat().st_uid != os.getuid() else None


def end_quietly_on_a_closed_pipe() -> None:
    """For what is printed outside `reporting`, such as Invoke's own --list and --help."""
    usual = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if not isinstance(error, BrokenPipeError):
            usual(kind, error, trace)

    sys.excepthook = hook
    atexit.register(_drop_what_cannot_be_written)


def _drop_what_cannot_be_written() -> None:
    for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
        try:
            stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
