"""Compiles modules on every core, the longest first, and checks each against its original.

Each is compiled once. Its cubin is kept under the checksum of all that went into it.
"""

import hashlib
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tfrevive.core.console import listed, redraw, say, time_text
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import locked
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import Written, reserve, scratch
from tfrevive.core.process import Result, clean_environment, run
from tfrevive.core.workers import Workers
from tfrevive.retarget import compile_one
from tfrevive.retarget.cubin import Cubin, differences, read_cubin
from tfrevive.retarget.modules import Module, Piece
from tfrevive.retarget.ptx import NEW, cannot, rewrite

# A kept module is its cubin's sha256 and then the cubin, so that damage shows.
_ENDING, _DIGEST_SIZE = ".module", 32
_numbers = count()

PLAIN_EVERY_SECONDS = 15
# Of optimisation. The compiler's usual one comes first; the other makes smaller stack frames.
LEVELS = (3, 1)


@dataclass(frozen=True)
class Compiler:
    library: Path
    sha256: str
    kept: Path
    scratch: Path

    def compile(self, ptx: bytes, module: str, level: int) -> tuple[bytes, float]:
        """The cubin, and the CPU time that the compiler has just spent on it."""
        options = [f"--gpu-name=sm_{NEW}", f"--opt-level={level}"]
        key = hashlib.sha256(" ".join([self.sha256, *options]).encode() + ptx).hexdigest()
        file = self.kept / f"{key}{_ENDING}"
        stored = file.read_bytes() if file.is_file() else b""
        if stored[:_DIGEST_SIZE] == hashlib.sha256(stored[_DIGEST_SIZE:]).digest():
            return stored[_DIGEST_SIZE:], 0
        # The number keeps equal modules apart. The key keeps a compiler that outlived a killed run
        # from writing its result under another module's name.
        source = self.scratch / f"{key}-{next(_numbers)}.ptx"
        output = source.with_suffix(".cubin")
        source.write_bytes(ptx)
        argv = [sys.executable, "-I", "-S", compile_one.__file__, self.library, source, output]
        result = run([*map(str, argv), *options], env=clean_environment())
        source.unlink()
        if not result.ok:
            raise _failure(result, module, output)
        cubin = output.read_bytes()
        output.write_bytes(hashlib.sha256(cubin).digest() + cubin)
        output.replace(file)
        return cubin, float(result.output.split()[-1])


@contextmanager
def compiler_for(library: Path, sha256: str, cache: Cache) -> Iterator[Compiler]:
    """Releases and Pythons have many modules in common, so all share one folder."""
    kept = cache.work / "compiled-modules"
    with locked(kept), scratch(cache.work / "compiling") as folder:
        reserve(kept, Written(patterns=("[0-9a-f]" * 64 + _ENDING,)))
        kept.mkdir(exist_ok=True)
        yield Compiler(library, sha256, kept, folder)


def _failure(result: Result, module: str, output: Path) -> Exception:
    if (number := result.code - compile_one.SYSTEM_ERROR) > 0:
        return OSError(number, os.strerror(number), str(output))
    cause = f"Compiling {module} {result.ending}.\n{result.tail(6)}".strip()
    if "error   :" in result.output:
        return cannot(cause)
    if compile_one.NO_INTERFACE in result.output:
        return ReviveError(cause, "Install branch 470 of NVIDIA's driver, whose compiler has it.")
    cure = "Check that the library can be read, and is on a disk not mounted with noexec."
    if result.code == -signal.SIGKILL or "emory" in result.output:
        cure = "Memory probably ran out. Close other programs, or add --jobs=1."
    return ReviveError(cause, f"{cure} The same command keeps the finished modules.")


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
    return sorted(done, key=lambda result: (result.module.library, result.module.number))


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
