"""Compiles modules on every core, the longest first, and checks each against its original."""

import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from tfrevive.core.console import listed, redraw, say, time_text
from tfrevive.core.workers import Workers
from tfrevive.retarget.compiler import Compiler
from tfrevive.retarget.cubin import Cubin, deeper_stacks, differences, read_cubin
from tfrevive.retarget.modules import Module, Piece
from tfrevive.retarget.ptx import cannot, rewrite

PLAIN_EVERY_SECONDS = 15
# Of optimisation. The compiler's usual one comes first; the other makes smaller stack frames.
LEVELS = (3, 1)
# Small modules go to the compiler together, up to this much PTX: a few seconds of work.
BATCH_BYTES, BATCH_MODULES = 1 << 20, 100
# The compiler takes up to 60 times a module's length in memory. So this much needs under 1.5 GB.
MOST_BYTES_AT_ONCE = 24 << 20


@dataclass(frozen=True, kw_only=True)
class Converted:
    module: Module
    ptx: Piece
    """What the cubin was compiled from. It goes into the wheel too."""
    cubin: bytes
    code: Cubin
    level: int
    rewritten: Mapping[str, int]
    stacks: Mapping[str, int]
    """By kernel, for those that need more than the usual stack."""
    seconds: float
    """The compiler's CPU time: none, if all was kept from an earlier run."""


def convert(modules: Sequence[Module], compiler: Compiler) -> Iterator[Converted]:
    waiting = {str(module): module for module in modules}
    texts = {name: rewrite(module.ptx_text(), name) for name, module in waiting.items()}
    spent = dict.fromkeys(waiting, 0.0)
    for level in LEVELS:
        results = compiler.compile({name: texts[name][0] for name in waiting}, level)
        for name, (cubin, seconds) in results.items():
            module, code, (ptx, rewritten) = waiting[name], read_cubin(cubin), texts[name]
            spent[name] += seconds
            original = read_cubin(module.original.content())
            faults, stacks = list(differences(code, original)), deeper_stacks(code, original)
            if faults and level == LEVELS[-1]:
                cause = f"The new code of {module} cannot take the old one's place:"
                raise cannot(f"{cause}\n{listed(faults)}")
            if not (faults or stacks) or level == LEVELS[-1]:
                yield Converted(
                    module=waiting.pop(name),
                    ptx=module.ptx_piece(ptx),
                    cubin=cubin,
                    code=code,
                    level=level,
                    rewritten=rewritten,
                    stacks=stacks,
                    seconds=spent[name],
                )


def convert_all(modules: Sequence[Module], compiler: Compiler, jobs: int) -> list[Converted]:
    """In the order of their libraries and numbers, however they were shared out."""
    waiting = _batches(sorted(modules, key=_length, reverse=True))
    done: list[Converted] = []
    progress, turn = _Progress(modules), threading.Condition()
    running: list[list[Module]] = []

    def take() -> list[Module] | None:
        """The longest that there is memory for."""
        with turn:
            while waiting:
                room = MOST_BYTES_AT_ONCE - sum(map(_length, chain(*running)))
                fitting = (b for b in waiting if not running or sum(map(_length, b)) <= room)
                if batch := next(fitting, None):
                    waiting.remove(batch)
                    running.append(batch)
                    return batch
                turn.wait()
        return None

    def stop() -> None:
        with turn:
            waiting.clear()
            turn.notify_all()

    def work() -> None:
        try:
            while batch := take():
                converted = list(convert(batch, compiler))
                with turn:
                    running.remove(batch)
                    done.extend(converted)
                    progress.show(done)
                    turn.notify_all()
        finally:
            # One failure ends the run.
            stop()

    try:
        with Workers(jobs) as workers:
            for _ in range(min(jobs, len(waiting))):
                workers.start(work)
    finally:
        stop()
        redraw("")
    return sorted(done, key=lambda result: (result.module.library, result.module.number))


def _batches(modules: Sequence[Module]) -> list[list[Module]]:
    batches: list[list[Module]] = []
    for module in modules:
        last = batches[-1] if batches else []
        if 0 < len(last) < BATCH_MODULES and sum(map(_length, [*last, module])) <= BATCH_BYTES:
            last.append(module)
        else:
            batches.append([module])
    return batches


def _length(module: Module) -> int:
    return module.ptx.size if module.ptx else 0


class _Progress:
    """On a terminal the line is redrawn. Elsewhere it is repeated now and then."""

    def __init__(self, modules: Sequence[Module]) -> None:
        self.count, self.length = len(modules), sum(map(_length, modules))
        self.started = self.shown = time.monotonic()

    def show(self, done: Sequence[Converted]) -> None:
        now, share = time.monotonic(), sum(_length(result.module) for result in done) / self.length
        spent = time_text(now - self.started)
        text = f"    {len(done)} of {self.count} modules, {share:.0%} of the code, {spent}"
        if sys.stderr.isatty():
            redraw(text)
        elif now - self.shown >= PLAIN_EVERY_SECONDS:
            self.shown = now
            say(text)
