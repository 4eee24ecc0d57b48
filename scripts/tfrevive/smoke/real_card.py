"""Computes on every card in this machine, and compares the results with the CPU's."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache as once
from typing import Literal

from packaging.version import Version

from tfrevive.core.console import step
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import sha256_of
from tfrevive.core.folders import Cache
from tfrevive.package.audit import driver_findings
from tfrevive.package.distribution import Distribution
from tfrevive.package.libraries import libraries_for
from tfrevive.package.record import portable
from tfrevive.plan.layout import library_folder
from tfrevive.runtime.driver import OPENCL_DEVICES, VISIBLE, Driver, ShownCard
from tfrevive.runtime.environment import Environment, is_demo
from tfrevive.smoke.card_kernels import BRIDGE_FAMILIES, FAMILIES, check_kernels, judged
from tfrevive.smoke.probing import PROBES, probe
from tfrevive.smoke.report import Check, Unfinished
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources

NAME, VIRTUAL_NAME, KERAS = "real card", "virtual card", "card Keras"
# As a fraction of the CPU's loss. cuDNN has algorithms that round more than a plain sum does.
LOSS_TOLERANCE = 0.005
_COMPUTATIONS = ("card-matmul", "card-convolution", "card-training")
# OpenCL looks for its drivers in that folder.
_NO_CARD = {VISIBLE: "", "OCL_ICD_VENDORS": str(PROBES)}


@dataclass(frozen=True)
class CardResult:
    card: ShownCard
    checks: list[Check]

    @property
    def verdict(self) -> Literal["passed", "wrong", "unfinished", "not tried"]:
        if failed := [check for check in self.checks if check.status == "failed"]:
            return (
                "unfinished" if all(isinstance(check, Unfinished) for check in failed) else "wrong"
            )
        return "not tried" if self.checks[0].status == "not run" else "passed"


def check_cards(
    environment: Environment, driver: Driver, cache: Cache, sources: Sources
) -> list[CardResult]:
    @once
    def on_cpu() -> Check:
        without_card = _variables(environment, driver, cache, sources) | _NO_CARD
        return probe(environment, ["losses"], without_card, script="check_keras").checks[0]

    def checks_of(card: ShownCard) -> Iterator[Check]:
        if refusal := _refusal(environment.distribution, card, driver):
            yield refusal
            return
        # One card at a time, since TensorFlow drops a small card when it sees a larger one.
        variables = _variables(environment, driver, cache, sources) | {VISIBLE: card.choice}
        with step(f"Comparing {card} with the CPU"):
            yield from _compute(environment, card, driver, variables, on_cpu)

    cards = [OPENCL_DEVICES] if environment.distribution.contents.sycl else driver.cards
    return [
        CardResult(card, [_worded(c, driver, cache) for c in checks_of(card)]) for card in cards
    ]


def checks_in(results: Sequence[CardResult], driver: Driver) -> list[Check]:
    checks = [check for result in results for check in result.checks]
    return checks or [Check(NAME, "not run", driver.problem)]


def is_for(distribution: Distribution, capability: str) -> bool:
    """A builder's own modern card says nothing about a wheel for an old one."""
    if capability in distribution.target.capabilities:
        return True
    ranges = (tool.accepts.get("capabilities") for tool in libraries_for(distribution))
    return distribution.contents.code.mostly_serves(capability) and all(
        Version(capability) in allowed for allowed in ranges if allowed
    )


def sycl_variables(distribution: Distribution, cache: Cache, sources: Sources) -> dict[str, str]:
    provide(libraries := libraries_for(distribution), cache, sources)
    folders = [str(library_folder(tool, cache.tools)) for tool in libraries]
    # The OpenCL driver is wherever the user put it.
    folders += filter(None, [os.environ.get("LD_LIBRARY_PATH")])
    return {"LD_LIBRARY_PATH": ":".join(folders)}


def _refusal(distribution: Distribution, card: ShownCard, driver: Driver) -> Check | None:
    """Why the card is given no work."""
    if card is OPENCL_DEVICES:
        return None
    try:
        libraries_for(distribution)
    except ReviveError as error:
        return Unfinished(NAME, "failed", f"{card}: {error.cause}", error.cure)
    if not is_for(distribution, card.capability):
        return Check(NAME, "not run", f"{card}: neither the target nor the wheel is for it.")
    for finding in driver_findings(distribution, driver.version):
        return Unfinished(NAME, "failed", f"{card}: {finding.cause}", finding.cure)
    return None


def _variables(
    environment: Environment, driver: Driver, cache: Cache, sources: Sources
) -> dict[str, str]:
    if environment.distribution.contents.sycl:
        return sycl_variables(environment.distribution, cache, sources)
    provide(
        libraries := libraries_for(environment.distribution), cache, sources, into=environment.tools
    )
    folders = [str(library_folder(tool, environment.tools)) for tool in libraries]
    return {
        **driver.variables,
        "LD_LIBRARY_PATH": ":".join([*folders, str(environment.driver_link), *driver.folders]),
        # From Ampere on, a card would otherwise round each factor of a product to ten bits.
        "NVIDIA_TF32_OVERRIDE": "0",
    }


def _compute(
    environment: Environment,
    card: ShownCard,
    driver: Driver,
    variables: Mapping[str, str],
    on_cpu: Callable[[], Check],
) -> Iterator[Check]:
    outcome = probe(environment, ["import", "device", *_COMPUTATIONS], variables)
    failures = [check for check in outcome.checks if check.status == "failed"]
    setting = _setting(environment.distribution, driver)
    if not failures:
        reason = f"{card}: a matrix product, a convolution and a training run match the CPU's."
        yield Check(NAME, "passed", f"{reason}\n{setting}")
    else:
        reason = f"{card}: {failures[0].name}: {failures[0].reason}\n{setting}"
        failed = Check(NAME, "failed", reason)
        yield (failed := judged(failed, outcome.result, "\n".join(map(str, failures))))
        if isinstance(failed, Unfinished) or failures[0].name not in _COMPUTATIONS:
            return
    if not is_demo(environment.distribution):
        yield _fit(environment, variables, on_cpu())
        bridged = BRIDGE_FAMILIES if environment.distribution.contents.bridge else ()
        yield from check_kernels(environment, variables, [*FAMILIES, *bridged])


def _fit(environment: Environment, variables: Mapping[str, str], on_cpu: Check) -> Check:
    cure = f"The full output is in {environment.log}"
    if on_cpu.status != "passed":
        return Unfinished(KERAS, "failed", f"The fit fails on the CPU: {on_cpu.reason}", cure)
    outcome = probe(environment, ["card-losses"], variables, script="check_keras")
    (on_card,) = outcome.checks
    if on_card.status != "passed":
        return judged(Check(KERAS, "failed", on_card.reason), outcome.result, on_card.reason)
    pairs = zip(json.loads(on_card.reason), json.loads(on_cpu.reason), strict=True)
    for number, (got, wanted) in enumerate(pairs, 1):
        # Written this way round so that NaN fails.
        if not abs(got - wanted) <= LOSS_TOLERANCE * wanted:
            reason = f"Loss {number} of a fit is {got:.6g} instead of {wanted:.6g}."
            return Check(KERAS, "failed", reason, cure)
    reason = "A model with Conv2D, BatchNormalization, an LSTM and Adam has the CPU's losses."
    return Check(KERAS, "passed", reason)


def _setting(distribution: Distribution, driver: Driver) -> str:
    """What a reader of a report must know. Wheels that differ can have the same name."""
    path = distribution.contents.path
    # conda-forge's package is not downloaded again if the environment has it already.
    wheel = f"Wheel: {path.name}" + (f", sha256 {sha256_of(path)[:16]}" if path.exists() else "")
    return (
        wheel if distribution.contents.sycl else f"{wheel}\nDriver: {driver.version or 'unknown'}"
    )


def _worded(check: Check, driver: Driver, cache: Cache) -> Check:
    """These checks get pasted into reports, so they name neither the home folder nor the cache."""
    check = replace(check, **portable(asdict(check), cache))
    if not driver.is_virtual:
        return check
    name = VIRTUAL_NAME if check.name == NAME else check.name
    status = "simulated" if check.status == "passed" else check.status
    return replace(check, name=name, status=status)
