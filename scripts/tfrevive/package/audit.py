"""Judges a wheel against a target and a driver by reading it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass

from packaging.version import Version

from tfrevive.core.elf import X86_64
from tfrevive.core.errors import Finding, errors_in
from tfrevive.machine.march import CPUS, flag_name, missing_flags, required_flags
from tfrevive.machine.profile import Profile
from tfrevive.package.distribution import Distribution
from tfrevive.package.fatbin import CUBIN, PTX
from tfrevive.package.libraries import library_findings
from tfrevive.plan.compatibility import XLA_MINIMUM
from tfrevive.plan.profile_rules import check_needs
from tfrevive.plan.retarget_tools import driver_for

HEURISTICS = ("xla", "gate", "avx", "cxx11_abi")


@dataclass(frozen=True)
class Audit:
    distribution: Distribution
    findings: list[Finding]

    @property
    def ok(self) -> bool:
        return not errors_in(self.findings)

    @property
    def verdict(self) -> str:
        target = self.distribution.target
        name = target.name.replace("-", " ") if self.distribution.is_for_a_machine else target.name
        if target.backend != "cuda" or self.distribution.for_cpu_alone:
            verb = "suits" if self.ok else "cannot work for"
            return f"It {verb} {name}, as far as reading it shows."
        if not target.capabilities:
            return "It holds GPU code, and no card is known to judge that for."
        cards = f"{name} (capability {', '.join(target.capabilities)})"
        if self.ok:
            return f"It holds GPU code for {cards}. Whether it accepts the card is for `smoke`."
        return f"It cannot work for {cards}."

    def to_json(self) -> dict[str, object]:
        contents = self.distribution.contents
        return {
            "file": str(contents.path),
            "target": self.distribution.target.name,
            "ok": self.ok,
            "verdict": self.verdict,
            "cubin": {str(key): count for key, count in contents.code.counts(CUBIN).items()},
            "ptx": {str(key): count for key, count in contents.code.counts(PTX).items()},
            "files_with_gpu_code": [b.name for b in contents.binaries if b.code.containers],
            "python_tag": contents.wheel.tag if contents.wheel else None,
            "glibc": contents.newest("GLIBC"),
            "glibcxx": contents.newest("GLIBCXX"),
            "cxxabi": contents.newest("CXXABI"),
            "cuda": contents.cuda,
            "cudnn": contents.cudnn,
            "linked_cuda_libraries": contents.linked_cuda,
            "xla": contents.xla,
            "gate": contents.gate,
            "avx": contents.avx,
            "cxx11_abi": contents.cxx11_abi,
            "heuristics": HEURISTICS,
            "findings": [asdict(finding) for finding in self.findings],
        }


def audit(distribution: Distribution) -> Audit:
    code = list(_gpu_code(distribution))
    # A wheel that cannot use the card itself is not helped by other libraries.
    libraries = [] if errors_in(code) else library_findings(distribution)
    return Audit(distribution, [*code, *libraries, *_hints(distribution), *_loading(distribution)])


def rebuild_cure(distribution: Distribution) -> str:
    target = distribution.target
    if distribution.is_for_a_machine or target.base not in distribution.catalog.targets:
        return "`invoke doctor` lists the routes that suit the machine. Name one with --route."
    card = f" --set capabilities={','.join(target.capabilities)}" if target.capabilities else ""
    return f"Build one for the card: `invoke build --target={target.name}{card}`"


def _gpu_code(distribution: Distribution) -> Iterator[Finding]:
    code, cure = distribution.contents.code, rebuild_cure(distribution)
    total = code.containers.total()
    if distribution.for_cpu_alone:
        return
    if distribution.target.backend != "cuda":
        if distribution.target.backend == "sycl" and not distribution.contents.sycl:
            cause = "It does not link libComputeCpp.so: it was built without its SYCL back end."
            yield Finding("no-gpu-backend", "error", cause, cure)
        elif total and distribution.is_for_a_machine:
            cause = "It has GPU code, but no card is known, so it is judged for the CPU alone."
            yield Finding("no-card", "info", cause, "Name one with --set capabilities=3.5")
        return
    if not total:
        kind = (
            "is built for SYCL, not CUDA"
            if distribution.contents.sycl
            else "holds no GPU code at all"
        )
        cause = f"It {kind}: it was built without its CUDA back end."
        yield Finding("no-gpu-backend", "error", cause, cure)
        return
    for capability in distribution.target.capabilities:
        usable, name = code.usable(capability), f"sm_{capability.replace('.', '')}"
        if not usable:
            held = [f"sm_{n}" for n in code.counts(CUBIN)]
            held += [f"compute_{n}" for n in code.counts(PTX)]
            cause = (
                f"It has no {name} code, nor any that such a card can run: only {' '.join(held)}."
            )
            yield Finding("no-code-for-card", "error", cause, cure)
        elif not code.usable(capability, (CUBIN,)):
            cause = f"For {name} it has only PTX, which the driver must compile: minutes, at first."
            yield Finding("ptx-only", "warning", cause, cure)
        elif (
            0 < total - usable <= len(left_out := distribution.target.tools["tensorflow"].left_out)
        ):
            names = ", ".join(module.name for module in left_out)
            cause = f"{total - usable} of its {total} groups of kernels have nothing for {name}."
            yield Finding("left-out", "info", cause, f"Retargeting leaves out {names}.")
        elif usable < total:
            cause = f"{total - usable} of its {total} groups of kernels have nothing for {name}."
            if distribution.contents.wheel and not code.mostly_serves(capability):
                yield Finding("no-code-for-card", "error", cause, cure)
            else:
                normal = "That is normal in NVIDIA's libraries, but not in TensorFlow's."
                yield Finding("partial-code", "warning", cause, normal)


def _hints(distribution: Distribution) -> Iterator[Finding]:
    """Guesses from byte patterns, which `smoke` settles by running the wheel."""
    contents, target = distribution.contents, distribution.target
    lowest = min(map(Version, target.capabilities), default=None)
    settle = "Run `invoke smoke` on it to be sure."
    if lowest and contents.gate and lowest < Version(contents.gate):
        cause = f"Heuristic: its minimum capability looks like {contents.gate}, above {lowest}."
        yield Finding("gate", "warning", cause, settle)
    if lowest and contents.xla and lowest < XLA_MINIMUM:
        cause = f"Heuristic: it includes XLA, which can abort on a card below {XLA_MINIMUM}."
        yield Finding("xla", "warning", cause, settle)
    if (
        contents.avx
        and not distribution.run_profile
        and target.march in CPUS
        and not CPUS[target.march].has_avx
    ):
        cause = f"Heuristic: it needs AVX, which a CPU of march={target.march} lacks."
        yield Finding("avx", "warning", cause, "If the CPU has AVX, use --set march=sandybridge.")


def running_findings(distribution: Distribution, machine: Profile) -> Iterator[Finding]:
    """Why it would not even start there."""
    contents, flags = distribution.contents, machine.cpu_flags
    no_avx = "It needs a CPU with AVX, and that machine has none."
    cure = "`invoke doctor` lists the routes that suit that CPU."
    march = distribution.built_for or ""
    # A target that has no -march of its own names the nearest, of which only AVX is sure.
    if not distribution.target.takes("march"):
        if "avx" in missing_flags(distribution.target.march, flags):
            yield Finding("needs-avx", "error", no_avx, cure)
    elif lacking := missing_flags(march, flags):
        names = ", ".join(map(flag_name, lacking))
        cause = f"It was built with march={march}, and the CPU lacks {names}."
        yield Finding("runner-march", "error", cause, cure)
    # A build record is surer than the count of instructions.
    elif contents.avx and "avx" not in flags and required_flags(march) is None:
        yield Finding("avx", "error", no_avx, cure)
    yield from check_needs(machine, contents.newest("GLIBC"), None)


def errors_once_installed(distribution: Distribution, result: Audit) -> list[Finding]:
    """An environment with a pinned Python has a C++ library of its own."""
    supplied = "" if distribution.target.tools["python"].own_path else "runner-libstdcxx"
    return [finding for finding in errors_in(result.findings) if finding.id != supplied]


def _loading(distribution: Distribution) -> Iterator[Finding]:
    contents = distribution.contents
    if any(binary.machine != X86_64 for binary in contents.binaries):
        yield Finding("architecture", "error", "It is not for x86-64.", rebuild_cure(distribution))
    if distribution.run_profile:
        yield from running_findings(distribution, distribution.run_profile)
        yield from check_needs(distribution.run_profile, None, contents.newest("GLIBCXX"))
        if distribution.target.backend == "cuda":
            yield from driver_findings(distribution, distribution.run_profile.driver)
    absolute = {p for binary in contents.binaries for p in binary.search_paths if p.startswith("/")}
    if absolute:
        cause = f"It looks for libraries in its builder's folders: {', '.join(sorted(absolute))}."
        yield Finding("stray-rpath", "warning", cause, "Remove those entries with patchelf.")
    python = distribution.target.tools["python"].number
    wanted = contents.wheel.python if contents.wheel else None
    if wanted and python and wanted != f"{python.major}.{python.minor}":
        cause = f"It is for Python {wanted}, while the target builds for {python}."
        yield Finding("python-tag", "info", cause, f"`smoke` and `install` will use {wanted}.")


def audit_text(audit: Audit) -> str:
    contents = audit.distribution.contents

    def counts(kind: int, prefix: str) -> str:
        found = contents.code.counts(kind).items()
        return ", ".join(f"{prefix}_{number}: {count}" for number, count in found) or "none"

    def guess(value: object) -> str:
        words = {None: "unknown", True: "yes", False: "no"}
        return f"{words[value] if value is None or type(value) is bool else value} (heuristic)"

    needs = {name: contents.newest(name) for name in ("GLIBC", "GLIBCXX", "CXXABI")}
    needs |= {"CUDA": contents.cuda, "cuDNN": contents.cudnn}
    rows = {
        "cubins": counts(CUBIN, "sm"),
        "PTX": counts(PTX, "compute"),
        "Python tag": contents.wheel.tag if contents.wheel else "none",
        "needs": ", ".join(f"{name} {number}" for name, number in needs.items() if number),
        "links": " ".join(contents.linked_cuda) or "no CUDA library",
        "lowest card": guess(contents.gate),
        "XLA": guess(contents.xla),
        "needs AVX": guess(contents.avx),
        "C++11 ABI": guess(contents.cxx11_abi),
    }
    table = (f"  {name:<12} {value}" for name, value in rows.items())
    verdict = f"{'PASS' if audit.ok else 'FAIL'}: {audit.verdict}"
    return "\n".join([str(contents.path), *table, *map(str, audit.findings), verdict])


def driver_findings(distribution: Distribution, driver: str | None) -> Iterator[Finding]:
    if not driver:
        return
    compiler, for_cuda = distribution.contents.ptx_compiler, _driver_for_cuda(distribution)
    update = "Install a newer driver: `invoke doctor` names the last one for the card."
    if for_cuda and Version(driver) < Version(for_cuda):
        cause = f"This TensorFlow's CUDA needs driver {for_cuda} or later, not {driver}."
        cure = f"{update} Or take a route that `invoke doctor` lists for this driver."
        yield Finding("driver-too-old", "error", cause, cure)
    elif compiler and Version(driver) < driver_for(Version(compiler)):
        cause = f"Driver {driver} does not support this wheel's code, which {compiler} compiled."
        cure = f"{update} Or retarget beside that driver: `invoke install --route retarget`"
        yield Finding("driver-too-old", "error", cause, cure)


def _driver_for_cuda(distribution: Distribution) -> str | None:
    if distribution.ready:
        return distribution.ready.driver
    if not distribution.contents.cuda:
        return None
    # From CUDA 11 on, one driver serves every release with the same first number.
    wanted = Version(distribution.contents.cuda).release
    family = wanted[:1] if wanted[0] >= 11 else wanted
    toolkits = (tool for tool in distribution.catalog.tools["cuda"].values() if tool.number)
    alike = (
        toolkit for toolkit in toolkits if Version(toolkit.version).release[: len(family)] == family
    )
    return min(filter(None, (tool.driver for tool in alike)), key=Version, default=None)
