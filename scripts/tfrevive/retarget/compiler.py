"""Runs NVIDIA's compiler. Each cubin is kept under the checksum of all that went into it."""

import hashlib
import os
import re
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from tfrevive.core.errors import ReviveError
from tfrevive.core.files import locked
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import Written, reserve, scratch
from tfrevive.core.process import Result, clean_environment, run
from tfrevive.retarget import compile_files
from tfrevive.retarget.ptx import NEW, cannot, refused_in

# A kept module is its cubin's sha256 and then the cubin, so that damage shows.
_ENDING, _DIGEST_SIZE = ".module", 32
_numbers = count()


@dataclass(frozen=True)
class Compiler:
    library: Path
    sha256: str
    kept: Path
    scratch: Path

    def compile(self, modules: Mapping[str, bytes], level: int) -> dict[str, tuple[bytes, float]]:
        """From each one's PTX: its cubin, and the CPU time that the compiler has just spent on it.

        One process serves them all, since to start one takes longer than a small module does.
        """
        options = f"--gpu-name=sm_{NEW} --opt-level={level}"
        files = {name: self._file_for(ptx, options) for name, ptx in modules.items()}
        # By its file, so that equal modules are compiled once.
        missing = {file: name for name, file in files.items() if not _kept_cubin(file)}
        seconds: dict[str, float] = {}
        if missing:
            seconds = self._run({name: modules[name] for name in missing.values()}, files, options)
        return {name: (_kept_cubin(file), seconds.get(name, 0)) for name, file in files.items()}

    def _file_for(self, ptx: bytes, options: str) -> Path:
        key = hashlib.sha256(f"{self.sha256} {options}".encode() + ptx).hexdigest()
        return self.kept / f"{key}{_ENDING}"

    def _run(
        self, modules: Mapping[str, bytes], files: Mapping[str, Path], options: str
    ) -> dict[str, float]:
        argv: list[str | Path] = [sys.executable, "-I", "-S", compile_files.__file__]
        argv += [self.library, options]
        for name, ptx in modules.items():
            # The number keeps equal modules apart. The key keeps a compiler that outlived a killed
            # run from taking another module's PTX.
            source = self.scratch / f"{files[name].stem}-{next(_numbers)}.ptx"
            source.write_bytes(ptx)
            argv += [source, files[name]]
        result = run(argv, env=clean_environment())
        times = re.findall(rf"^{compile_files.TOOK} (\S+)$", result.output, re.MULTILINE)
        if not result.ok:
            name = list(modules)[min(len(times), len(modules) - 1)]
            raise _failure(result, name, modules[name], files[name])
        return dict(zip(modules, map(float, times), strict=True))


def _kept_cubin(file: Path) -> bytes:
    """Empty, if it is missing or damaged."""
    stored = file.read_bytes() if file.is_file() else b""
    cubin = stored[_DIGEST_SIZE:]
    return cubin if stored[:_DIGEST_SIZE] == hashlib.sha256(cubin).digest() else b""


@contextmanager
def compiler_for(library: Path, sha256: str, cache: Cache) -> Iterator[Compiler]:
    """Releases and Pythons have many modules in common, so all share one folder."""
    kept = cache.work / "compiled-modules"
    with locked(kept), scratch(cache.work / "compiling") as folder:
        reserve(kept, Written(patterns=("[0-9a-f]" * 64 + _ENDING,)))
        kept.mkdir(exist_ok=True)
        yield Compiler(library, sha256, kept, folder)


def _failure(result: Result, module: str, ptx: bytes, output: Path) -> Exception:
    if (number := result.code - compile_files.SYSTEM_ERROR) > 0:
        return OSError(number, os.strerror(number), str(output))
    said = (line for line in result.tail(7).splitlines() if compile_files.TOOK not in line)
    cause = "\n".join([f"Compiling {module} {result.ending}.", *said])
    if refused := refused_in(ptx, result.output):
        return cannot(f"No rule covers {', '.join(refused[:8])}, as {module} uses it.\n{cause}")
    if "error   :" in result.output:
        return cannot(cause)
    if compile_files.NO_INTERFACE in result.output:
        return ReviveError(cause, "Install branch 470 of NVIDIA's driver, whose compiler has it.")
    cure = "Check that the library can be read, and is on a disk not mounted with noexec."
    if result.code == -signal.SIGKILL or "emory" in result.output:
        cure = "Memory probably ran out. Close other programs, or add --jobs=1."
    return ReviveError(cause, f"{cure} The same command keeps the finished modules.")
