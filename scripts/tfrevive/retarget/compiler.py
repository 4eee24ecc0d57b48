"""Compiles a module once. Its cubin is kept under the checksum of all that went into it."""

import hashlib
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tfrevive.core.environment import clean_environment
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import locked
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import Written, reserve
from tfrevive.core.process import Result, run
from tfrevive.core.scratch import scratch
from tfrevive.retarget import compile_one
from tfrevive.retarget.ptx import NEW
from tfrevive.retarget.refusal import cannot

# A kept module is its cubin's sha256 and then the cubin, so that damage shows.
_ENDING, _DIGEST_SIZE = ".module", 32
_numbers = count()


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
