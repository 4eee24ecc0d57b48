"""Decides everything about retargeting a wheel, and does none of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tfrevive.catalog.locks import Pin
from tfrevive.catalog.model import Catalog, Target
from tfrevive.core.files import fingerprint
from tfrevive.core.findings import Finding, as_warnings
from tfrevive.core.folders import Cache
from tfrevive.machine.profile import Profile
from tfrevive.plan.builder_rules import check_cache_path, check_system
from tfrevive.plan.compatibility import check_tools
from tfrevive.plan.layout import Layout
from tfrevive.plan.plan import plan_json
from tfrevive.plan.profile_rules import check_avx, check_run_profile
from tfrevive.plan.retarget_tools import check_compiler, compiler_to_use, installed_driver

# Raise it when the same inputs would give another wheel.
METHOD_VERSION = 2
LABEL = "retarget"
# What the compiler can hold for one module, and what the rest of the run does.
JOB_MEMORY_MB, OWN_MEMORY_MB = 600, 400
# The new wheel, its modules, and the virtualenv in which it is checked.
OUTPUT_MB = 2700
STEPS = (
    "Read every GPU module of the official wheel, which is never changed.",
    "Rewrite the two instructions that 3.0 lacks, and compile each module to sm_30 code.",
    "Compare every kernel with its original, and with the limits of a 3.0 card.",
    "Let TensorFlow accept 3.0, and keep its launch sizes those that the kernels were made for.",
    "Write the new wheel, audit it, and show it a simulated card.",
)


@dataclass(frozen=True, kw_only=True)
class RetargetPlan:
    layout: Layout
    machine: Profile
    jobs: int
    findings: Sequence[Finding]
    force: bool
    artifact: str = "wheel"

    @property
    def target(self) -> Target:
        return self.layout.target

    @property
    def inputs(self) -> dict[str, Pin]:
        """The files that the result is made of, by key."""
        return {key: tool.content for key, tool in self.target.tools.items() if tool.content}

    @property
    def label(self) -> str:
        """The local part of the new wheel's version."""
        cards = (f"sm{number.replace('.', '')}" for number in self.target.capabilities)
        return ".".join([LABEL, *cards])

    @property
    def build_tag(self) -> str:
        """It depends on no path and no machine, as nothing else in the wheel does."""
        inputs = [pin.sha256 for pin in self.inputs.values()]
        inputs += self.target.tools["tensorflow"].does_nothing
        return "0" + fingerprint(METHOD_VERSION, inputs, self.target.capabilities)[:8]

    def to_json(self) -> dict[str, object]:
        inputs = {key: {"file": pin.file, "sha256": pin.sha256} for key, pin in self.inputs.items()}
        no_bazel: dict[str, object] = {"configure_env": {}, "bazelrc": [], "command": []}
        details = {"inputs": inputs, "steps": STEPS, "jobs": self.jobs, **no_bazel}
        return plan_json(self.target, self.artifact, self.findings, details)


def make_retarget_plan(
    catalog: Catalog,
    target: Target,
    machine: Profile,
    cache: Cache,
    *,
    run_profile: Profile | None = None,
    jobs: int | None = None,
    force: bool = False,
) -> RetargetPlan:
    driver = run_profile.driver if run_profile else installed_driver()
    compiler = compiler_to_use(catalog, target.tools["ptx-compiler"], driver)
    findings = [
        *check_system(target, machine),
        *check_avx(target, machine, "this machine, which must load the wheel to check it,"),
        *check_cache_path(cache.root),
        *check_tools(catalog, target, cache.tools, None),
        *(check_run_profile(target, run_profile) if run_profile else ()),
        *check_compiler(compiler, driver),
        *_cautions(target),
    ]
    room = (machine.available_mb or machine.memory_mb) - OWN_MEMORY_MB
    return RetargetPlan(
        layout=Layout(replace(target, tools={**target.tools, "ptx-compiler": compiler}), cache),
        machine=machine,
        jobs=jobs or max(1, min(machine.cores, room // JOB_MEMORY_MB)),
        findings=as_warnings(findings) if force else findings,
        force=force,
    )


def _cautions(target: Target) -> Iterator[Finding]:
    cause = (
        "Retargeting is experimental: its code has run on a virtual card, and never on a real one."
        " The wheel needs a CPU with AVX."
    )
    cure = "On the machine with the card, `install` and `smoke` compare its results with the CPU's."
    yield Finding("experimental", "warning", cause, cure)
    for module in target.tools["tensorflow"].left_out:
        yield Finding("left-out", "info", f"{module.name} is left out. {module.because}")
