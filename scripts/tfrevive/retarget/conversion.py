"""Converts modules on every core, the longest first, and checks each against its original."""

import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from tfrevive.core.console import listed, redraw, say, time_text
from tfrevive.core.workers import Workers
from tfrevive.retarget.compiler import Compiler
from tfrevive.retarget.cubin import Cubin, read_cubin
from tfrevive.retarget.limits import differences
from tfrevive.retarget.modules import Module, Piece
from tfrevive.retarget.ptx import rewrite
from tfrevive.retarget.refusal import cannot

PLAIN_EVERY_SECONDS = 15
# Of optimisation. The compiler's usual one comes first; the other makes smaller stack frames.
LEVELS = (3, 1)


@dataclass(frozen=True, kw_only=True)
class Converted:
    module: Module
    ptx: Piece
    """What the cubin was compiled from. It goes into the wheel too."""
    cubin: bytes
    code: Cubin
    level: int
    rewritten: dict[str, int]
    seconds: float
    """The compiler's CPU time: none, if all was kept from an earlier run."""


def convert(module: Module, compiler: Compiler) -> Converted:
    assert module.ptx
    ptx, rewritten = rewrite(module.ptx.content().rstrip(b"\0"), str(module))
    original, spent = read_cubin(module.original.content()), 0.0
    for level in LEVELS:
        cubin, seconds = compiler.compile(ptx, str(module), level)
        code, spent = read_cubin(cubin), spent + seconds
        if not (faults := list(differences(code, original))):
            return Converted(
                module=module,
                ptx=module.ptx.holding(ptx + b"\0", compressed=True),
                cubin=cubin,
                code=code,
                level=level,
                rewritten=rewritten,
                seconds=spent,
            )
    raise cannot(f"The new code of {module} cannot take the old one's place:\n{listed(faults)}")


def convert_all(modules: Sequence[Module], compiler: Compiler, jobs: int) -> list[Converted]:
    """In the order of their libraries and numbers, however they were shared out."""
    waiting = deque(sorted(modules, key=_length, reverse=True))
    done: list[Converted] = []
    progress, turn = _Progress(modules), threading.Lock()

    def take() -> Module | None:
        with turn:
            return waiting.popleft() if waiting else None

    def work() -> None:
        try:
            while module := take():
                converted = convert(module, compiler)
                with turn:
                    done.append(converted)
                    progress.show(done)
        finally:
            # One failure ends the run.
            waiting.clear()

    try:
        with Workers(jobs) as workers:
            for _ in range(min(jobs, len(modules))):
                workers.start(work)
    finally:
        waiting.clear()
        redraw("")
    return sorted(done, key=lambda it: (it.module.library, it.module.number))


def _length(module: Module) -> int:
    return module.ptx.size if module.ptx else 0


class _Progress:
    """On a terminal the line is redrawn. Elsewhere it is repeated now and then."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self.count, self.length = len(modules), sum(map(_length, modules))
        self.started = self.shown = time.monotonic()

    def show(self, done: Sequence[Converted]) -> None:
        now, share = time.monotonic(), sum(_length(it.module) for it in done) / self.length
        spent = time_text(now - self.started)
        text = f"    {len(done)} of {self.count} modules, {share:.0%} of the code, {spent}"
        if sys.stderr.isatty():
            redraw(text)
        elif now - self.shown >= PLAIN_EVERY_SECONDS:
            self.shown = now
            say(text)
