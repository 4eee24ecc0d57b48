"""Asks the real wheel whether it accepts a card, by showing it a simulated one."""

import re
import shutil
import signal
from pathlib import Path

from tfrevive.core.folders import Cache
from tfrevive.core.process import SYSTEM_PATH, Argv, clean_environment, run
from tfrevive.package.audit import rebuild_cure
from tfrevive.package.contents import Contents
from tfrevive.plan.layout import program_of
from tfrevive.runtime.activation import OWN_LIBRARIES
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.probing import probe
from tfrevive.smoke.report import Check
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources

SOURCE = Path(__file__).with_name("simulated_card.c")
_OPENED_ON_USE = ("cudart", "cublas", "cublasLt", "cufft", "curand", "cusolver", "cusparse")
_REFUSAL = re.compile(r"Ignoring visible gpu device.*")
_XLA_ABORT = "no supported devices found for platform CUDA"


def build_stand_ins(environment: Environment, cache: Cache, sources: Sources) -> Path:
    """Compile the stand-in libraries into a folder that only a simulated run is ever given."""
    contents, folder = environment.distribution.contents, environment.folder / "simulated-card"
    folder.mkdir()
    # A linked wheel needs every function that it names. Those not written by hand refuse.
    names = sorted({name for binary in contents.binaries for name in binary.cuda_symbols})
    refusals = "".join(f"__attribute__((weak)) int {n}(void) {{ return 801; }}\n" for n in names)
    (folder / "refusals.c").write_text(refusals)
    compiler = _compiler(environment, cache, sources)

    def call(arguments: Argv) -> None:
        run([compiler, *arguments], env=clean_environment(), cwd=folder, log=environment.log).check(
            "Compiling the simulated card",
            "Run `invoke setup-toolchain`, or name a working GCC with --set host-gcc=/path/to/gcc",
        )

    call(["-fPIC", "-c", SOURCE, "refusals.c"])
    for name in {"libcuda.so.1", *contents.linked_cuda}:
        # NVIDIA's symbols are versioned with their library's name.
        link = f"-Wl,-soname,{name},--default-symver"
        call(["-shared", link, f"{SOURCE.stem}.o", "refusals.o", "-o", name])
    for name in _opened_names(contents) - set(contents.linked_cuda):
        (folder / name).symlink_to("libcuda.so.1")
    return folder


def check_simulated_card(environment: Environment, stand_ins: Path, capability: str) -> Check:
    variables = {"LD_LIBRARY_PATH": str(stand_ins), "TF_REVIVE_SIMULATED_CARD": capability}
    variables[OWN_LIBRARIES] = "1"
    # Creating the device matters: a wheel with XLA can list a card and then abort on it.
    outcome = probe(environment, ["import", "device"], variables)
    name, cure = f"accepts {capability}", rebuild_cure(environment.distribution)
    failures = [check for check in outcome.checks if check.status == "failed"]
    if not failures:
        reason = (
            f"It lists a simulated {capability} card and creates the device."
            " This proves acceptance, not arithmetic."
        )
        return Check(name, "simulated", reason)
    reasons = _REFUSAL.findall(outcome.result.output)[:1]
    if reasons:
        cure += f"\nFrom 2.3 on, that takes --copt=-DTF_EXTRA_CUDA_CAPABILITIES={capability}."
    if outcome.result.code == -signal.SIGABRT and _XLA_ABORT in outcome.result.output:
        reasons.append(f'XLA aborts the process on this card: "{_XLA_ABORT}".')
        cure += "\nXLA must be off: --set xla=false."
    if not reasons:
        return Check(
            name, "failed", failures[0].reason, failures[0].cure or f"See {environment.log}"
        )
    return Check(name, "failed", "\n".join(reasons), cure)


def _opened_names(contents: Contents) -> set[str]:
    """TensorFlow registers no GPU unless all of these load. Their numbers vary by release."""
    if not contents.cuda:
        return set()
    major = contents.cuda.partition(".")[0]
    endings = {contents.cuda, major, f"{major}.0", "10", "11"}
    names = {f"lib{name}.so.{ending}" for name in _OPENED_ON_USE for ending in endings}
    return {*names, "libnvidia-ml.so.1", f"libcudnn.so.{contents.cudnn}"}


def _compiler(environment: Environment, cache: Cache, sources: Sources) -> Path:
    """The target's GCC, unless that would be a download and the system has one."""
    gcc = environment.distribution.target.tools["host-gcc"]
    if not gcc.folder(cache.tools).exists() and (system := shutil.which("gcc", path=SYSTEM_PATH)):
        return Path(system)
    provide([gcc], cache, sources)
    return program_of(gcc, cache.tools)
