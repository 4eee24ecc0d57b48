"""Turns Bazel's output into one line of progress, and passes on the few lines that matter."""

import re
import sys
import time
from collections import deque
from collections.abc import Callable

from tfrevive.core.console import redraw, say, time_text

PLAIN_EVERY_SECONDS = 60
# Until then, the pace is that of reading the caches.
SETTLING_SECONDS = 180
LONGEST_LINE = 300
_COUNT = re.compile(r"\[([\d,]+) / ([\d,]+)\]")
_WORTH_SHOWING = re.compile(
    r"ERROR|FAIL|INFO: (Analy[sz]ed|\d+ process)|WARNING:.*[Rr]emote|Another command|Executed \d"
    r"|//\S+ +(\(cached\) )?(PASSED|FAILED|TIMEOUT|FLAKY|NO STATUS)"
)


class Progress:
    """Call it with each line. On a terminal the line is redrawn; elsewhere it is repeated."""

    def __init__(
        self, title: str, clock: Callable[[], float] = time.monotonic, expected: int = 0
    ) -> None:
        self.title = title
        self.expected = expected
        self.clock = clock
        self.started = clock()
        self.shown: float | None = None
        self.samples: deque[tuple[float, int, int]] = deque()
        self.on_terminal = sys.stderr.isatty()

    def __call__(self, line: str) -> None:
        if counts := _COUNT.match(line):
            self._advance(*(int(text.replace(",", "")) for text in counts.groups()))
        elif _WORTH_SHOWING.match(line):
            self.clear()
            say(f"    {line.rstrip()[:LONGEST_LINE]}")

    def clear(self) -> None:
        redraw("")

    def _advance(self, done: int, found: int) -> None:
        spent = self.clock() - self.started
        # Bazel counts only the actions that it has come to, which can be a fifth of them.
        total = found if done == found else max(found, self.expected)
        self.samples.append((spent, done, total))
        # Only the later half of the run sets the pace: a resumed build starts with a leap.
        while self.samples[0][0] < spent / 2:
            self.samples.popleft()
        then, done_then, total_then = self.samples[0]
        text = f"    {self.title}: {done:,} of {total:,} actions, {time_text(spent)}"
        if done_then < done < total and then < spent and spent >= SETTLING_SECONDS:
            left = (total - done) * (spent - then) / (done - done_then)
            text += f", {'at least' if total > total_then else 'roughly'} {time_text(left)} left"
        if self.on_terminal:
            redraw(text)
        elif done and (self.shown is None or spent - self.shown >= PLAIN_EVERY_SECONDS):
            self.shown = spent
            say(text)
