"""Makes the bridge, through which a TensorFlow for CUDA 11 calls the libraries of CUDA 10.2."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from tfrevive.core.elf import NEEDED, Elf
from tfrevive.core.process import Argv, clean_environment, run
from tfrevive.plan.retarget_plan import BRIDGE_SOURCE

_FLAGS = ("-shared", "-fPIC", "-O1", "-nostdinc", "-nostdlib", "-fno-stack-protector", "-s")


class Span(NamedTuple):
    """One library of the bridge."""

    name: str
    below: str | None
    functions: str
    """A pattern for the start of their names."""
    not_supported: int

    @property
    def stem(self) -> str:
        return self.name.removeprefix("lib").partition(".")[0]

    def has(self, function: str) -> bool:
        return bool(re.match(f"{self.functions}[A-Z]", function))


# cuFFT, cuRAND and cuDNN have the same names and interfaces in both releases.
SPANS = (
    Span("libcudart.so.11.0", "libcudart.so.10.2", "(?:__)?cuda", 801),
    Span("libcublas.so.11", "libcublas.so.10", "cublas(?!Lt)", 15),
    Span("libcublasLt.so.11", "libcublasLt.so.10", "cublasLt", 15),
    Span("libcusolver.so.11", "libcusolver.so.10", "cusolver", 9),
    Span("libcusparse.so.11", "libcusparse.so.10", "cusparse", 10),
    # Without this one, the profiler would open 10.2's, whose records have not been compared.
    Span("libcupti.so.11.2", None, "cupti", 27),
)
# TensorFlow opens those when it needs them. conda-forge's links this one.
NCCL = Span("libnccl.so.2", None, "nccl", 5)
_STUB = re.compile(f"(?:{'|'.join(span.functions for span in SPANS)})[A-Z]\\w*".encode())


def wanted_by(library: Elf) -> frozenset[str]:
    """The functions that it could ask the bridge for: it has a stub for each that it looks up."""
    linked = library.imported_symbols() if NCCL.name in library.dynamic(NEEDED) else ()
    stubs = (symbol.name for symbol in library.symbols(_STUB) if symbol.section)
    return frozenset([*stubs, *filter(NCCL.has, linked)])


def same_functions() -> set[str]:
    return set(re.sub(r"#.*", "", (BRIDGE_SOURCE / "same.txt").read_text()).split())


def build_bridge(
    gcc: Path, stubs: Collection[str], ptx: int, stacks: Mapping[str, int], folder: Path
) -> dict[str, Path]:
    """Returns its libraries, by name.

    `stubs` names every function that the TensorFlow could ask for, `ptx` is the architecture that
    its kernels were written for, and `stacks` has those that need a larger stack.
    """

    def call(arguments: Argv) -> None:
        run([gcc, *_FLAGS, *arguments], env=clean_environment(), cwd=folder).check(
            "Compiling the bridge", "Leave out --set host-gcc, so that the pinned GCC is used."
        )

    # conda-forge's GCC would write its own folder into each file.
    (folder / "specs").write_text("*link:\n-shared -z noexecstack --hash-style=both\n\n")
    (folder / "empty.c").touch()
    (folder / "kernels.h").write_text(
        f"#define PTX_VERSION {ptx}\n#define DEEP_KERNELS {json.dumps(sorted(stacks))[1:-1]}\n"
        f"#define DEEP_STACK_BYTES {max(stacks.values(), default=0)}\n"
    )
    others = sorted({*stubs} - same_functions())
    spans = [*SPANS, *([NCCL] if any(map(NCCL.has, stubs)) else [])]
    for span in spans:
        # The linker only needs the names of the libraries that this one depends on.
        for name in (needed := [span.below, "libdl.so.2"] if span.below else []):
            call(["empty.c", f"-Wl,-soname,{name}", "-o", name])
        # A refusal gives way to a translation of the same name.
        lines = ['#include "bridge.h"', "int tf_revive_bridge;"]
        lines += (f"__attribute__((weak)) REFUSE({name})" for name in others if span.has(name))
        (folder / "refusals.c").write_text("\n".join([*lines, ""]))
        macros = [f'-DBELOW="{span.below}"', f"-DNOT_SUPPORTED={span.not_supported}"]
        sources: Argv = ["-I.", "-I", BRIDGE_SOURCE, *BRIDGE_SOURCE.glob(f"{span.stem}.c")]
        link = ["-specs=specs", f"-Wl,-soname,{span.name},--no-as-needed", *needed]
        call([*macros, *sources, "refusals.c", *link, "-o", span.name])
    return {span.name: folder / span.name for span in spans}
