"""Decides everything about retargeting a wheel, and does none of it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from packaging.version import Version

from tfrevive.catalog.locks import Pin
from tfrevive.catalog.model import Catalog, Target
from tfrevive.core.errors import Finding, as_warnings
from tfrevive.core.files import fingerprint, sha256_of
from tfrevive.core.folders import PACKAGE, Cache
from tfrevive.machine.cards import LOWEST_CAPABILITY
from tfrevive.machine.profile import Profile
from tfrevive.plan.bazel_flags import BuildOptions
from tfrevive.plan.builder_rules import check_cache_path, check_system
from tfrevive.plan.compatibility import check_tools
from tfrevive.plan.layout import Layout
from tfrevive.plan.plan import Plan, tool_rows
from tfrevive.plan.profile_rules import (
    SYSROOT_GLIBC,
    check_gpu,
    check_needs,
    check_platform,
    reaches,
)
from tfrevive.plan.resolve import DEFAULT_TARGET
from tfrevive.plan.retarget_tools import (
    OLDEST_COMPILER,
    check_compiler,
    compiler_to_use,
    installed_driver,
)

# Raise it when the same inputs would give another wheel.
METHOD_VERSION = 3
LABEL = "retarget"
BRIDGE_SOURCE = PACKAGE / "retarget/bridge"
# What the compiler can hold for one module, and what the rest of the run does.
JOB_MEMORY_MB, OWN_MEMORY_MB = 600, 400
# The new wheel, its modules, and the virtualenv in which it is checked.
OUTPUT_MB = 3500
STEPS = (
    "Read every GPU module of the official wheel, which is never changed.",
    "Rewrite the instructions that 3.0 lacks, and compile each module to sm_30 code.",
    "Compare every kernel with its original, and with the limits of a 3.0 card.",
    "Let TensorFlow accept 3.0, and keep its launch sizes those that the kernels were made for.",
    "Write the new wheel, audit it, and show it a simulated card.",
)
BRIDGE_STEP = "Compile the bridge, through which it calls CUDA 10.2 in place of CUDA 11."


@dataclass(frozen=True, kw_only=True)
class RetargetPlan(Plan):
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
        wheel = self.target.tools["tensorflow"]
        changes: list[object] = [wheel.ptx, wheel.does_nothing, wheel.returns]
        if wheel.bridge:
            source = sorted(sha256_of(file) for file in BRIDGE_SOURCE.glob("*.*"))
            gcc = self.target.tools["host-gcc"].digest
            changes += [wheel.bridge.requires, source, gcc]
        return "0" + fingerprint(METHOD_VERSION, inputs, changes, self.target.capabilities)[:8]

    @property
    def steps(self) -> tuple[str, ...]:
        bridge = [BRIDGE_STEP] if self.target.tools["tensorflow"].bridge else []
        return (*STEPS[:-1], *bridge, STEPS[-1])

    def details(self) -> Mapping[str, object]:
        inputs = {key: {"file": pin.file, "sha256": pin.sha256} for key, pin in self.inputs.items()}
        no_bazel: dict[str, object] = {"configure_env": {}, "bazelrc": [], "command": []}
        return {"inputs": inputs, "steps": self.steps, "jobs": self.jobs, **no_bazel}

    def sections(self) -> Mapping[str, Iterable[str]]:
        tools = self.target.tools.items()
        others = {key: tool for key, tool in tools if not tool.content}
        return {
            f"capabilities {','.join(self.target.capabilities)}": (),
            "Inputs": tool_rows({key: tool for key, tool in tools if tool.content}),
            "Used to check and to install the wheel, and to compile any bridge": tool_rows(others),
            f"Steps, with up to {self.jobs} modules compiled at a time": self.steps,
        }


def make_retarget_plan(
    catalog: Catalog,
    target: Target,
    machine: Profile,
    cache: Cache,
    run_profile: Profile | None,
    options: BuildOptions,
) -> RetargetPlan:
    driver = run_profile.driver if run_profile else installed_driver()
    compiler = compiler_to_use(catalog, target.tools["ptx-compiler"], driver)
    findings = [
        *check_system(target, machine),
        *_avx(target, machine, "this machine, which must load the wheel to check it,"),
        *check_cache_path(cache.root),
        *check_tools(catalog, target, cache.tools, None),
        *(_running(target, run_profile) if run_profile else ()),
        *(_driver_for_bridge(target, driver) or check_compiler(compiler, driver)),
        *_cautions(target),
    ]
    room = (machine.available_mb or machine.memory_mb) - OWN_MEMORY_MB
    return RetargetPlan(
        layout=Layout(replace(target, tools={**target.tools, "ptx-compiler": compiler}), cache),
        machine=machine,
        jobs=options.jobs or max(1, min(machine.cores, room // JOB_MEMORY_MB)),
        findings=as_warnings(findings) if options.force else findings,
        force=options.force,
    )


def check_cards(target: Target, profile: Profile) -> Iterator[Finding]:
    yield from check_gpu(target, profile)
    if profile.nvidia_cards and profile.driver and Version(profile.driver) < OLDEST_COMPILER:
        cause = f"Retargeting needs driver {OLDEST_COMPILER} or later, not {profile.driver}."
        cure = f"Install branch 470, or build from source: --target={DEFAULT_TARGET}"
        yield Finding("runner-driver-older", "warning", cause, cure)


def least_glibc(target: Target) -> str:
    """The wheel's own, or that of the Python and the libraries which `install` adds."""
    return target.tools["tensorflow"].glibc or SYSROOT_GLIBC


def _running(target: Target, profile: Profile) -> list[Finding]:
    needs = [
        *_avx(target, profile, "that machine"),
        *check_needs(profile, least_glibc(target), None),
    ]
    return check_platform(target, profile) or [*needs, *check_cards(target, profile)]


def _driver_for_bridge(target: Target, driver: str | None) -> list[Finding]:
    """Otherwise, minutes of work would come before the refusal."""
    wheel, oldest = target.tools["tensorflow"], target.tools["cuda"].driver
    if not (wheel.bridge and driver and oldest) or reaches(driver, oldest):
        return []
    cause = f"TensorFlow {wheel.version} needs CUDA 10.2, and so driver {oldest}, not {driver}."
    cure = "Install branch 470 of NVIDIA's driver. `invoke doctor` lists the routes for this one."
    return [Finding("driver-too-old", "error", cause, cure)]


def _avx(target: Target, profile: Profile, whose: str) -> Iterator[Finding]:
    """A retargeted wheel keeps the official one's host code."""
    if target.tools["tensorflow"].avx and "avx" not in profile.cpu_flags:
        cause = f"The wheel of {target.name} needs a CPU with AVX, and {whose} has none."
        cure = "conda-forge's TensorFlow needs none. To retarget that, add --set tensorflow=2.6"
        yield Finding("needs-avx", "error", cause, cure)


def _cautions(target: Target) -> Iterator[Finding]:
    if Version(target.capabilities[0]) > LOWEST_CAPABILITY:
        cause = f"Retargeting is for {LOWEST_CAPABILITY}, not for {target.capabilities[0]} alone."
        cure = "The official wheel serves 3.5 and later as it is. `invoke doctor` names the best."
        yield Finding("retarget-needless", "error", cause, cure)
    cause = (
        "Retargeting is experimental: its code has run on a virtual card, and never on a real one."
    )
    cause += " The wheel needs a CPU with AVX." if target.tools["tensorflow"].avx else ""
    cure = "On the machine with the card, `install` and `smoke` compare its results with the CPU's."
    yield Finding("experimental", "warning", cause, cure)
    for module in target.tools["tensorflow"].left_out:
        yield Finding("left-out", "info", f"{module.name} is left out. {module.because}")
