"""Decides which of this machine's cards an environment may use, and writes a report on them."""

import platform
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tfrevive.core.errors import BadInput
from tfrevive.core.files import json_bytes
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import replace_file
from tfrevive.machine.profile import Profile
from tfrevive.package.audit import driver_findings
from tfrevive.package.distribution import Distribution
from tfrevive.runtime.driver import DRIVER, OPENCL_DEVICES, VISIBLE, Driver, ShownCard, ask_driver
from tfrevive.runtime.environment import Environment, wheel_name
from tfrevive.smoke.real_card import NAME, CardResult, check_cards, checks_in, is_for
from tfrevive.smoke.report import Check, TurnedAway, Unfinished
from tfrevive.toolchain.sources import Sources

FORMAT = 1
REPORT = "card-report.json"


@dataclass(frozen=True)
class CardTrial:
    to_hide: Sequence[ShownCard]
    checks: list[Check] = field(default_factory=list)
    results: list[CardResult] = field(default_factory=list)

    @property
    def blames_tensorflow(self) -> bool:
        """Whether no card works with this one, and another might do better."""
        verdicts = {result.verdict for result in self.results}
        turned_away = any(isinstance(check, TurnedAway) for check in self.checks)
        return "passed" not in verdicts and ("wrong" in verdicts or turned_away)


def require_driver(distribution: Distribution, driver: Driver) -> None:
    """Refuses, before anything is installed, code that this machine's driver does not support."""
    ready = distribution.ready
    if driver.is_missing and (
        ready.links_cuda if ready else DRIVER in distribution.contents.needed
    ):
        raise BadInput(
            "This TensorFlow cannot be imported without NVIDIA's driver, which this machine lacks.",
            "Install the driver first, or take 1.14 or later. For another machine,"
            " `invoke bundle` packs it here.",
        )
    capabilities = [card.capability for card in driver.installed]
    capabilities += (card.capability for card in driver.cards)
    if any(is_for(distribution, capability) for capability in capabilities if capability):
        for finding in driver_findings(distribution, driver.version):
            raise BadInput(finding.cause, finding.cure)


def try_cards(
    environment: Environment,
    driver: Driver,
    hidden: Sequence[ShownCard],
    cache: Cache,
    sources: Sources,
) -> CardTrial:
    """A card that is `hidden` already stays so until it passes."""
    contents = environment.distribution.contents
    if not contents.code.containers and not contents.sycl:
        return CardTrial(hidden)
    results = check_cards(environment, driver, cache, sources)
    verdicts = {result.card.id: result.verdict for result in results}
    still = [card for card in hidden if verdicts.get(card.id) not in ("passed", "wrong")]
    checks = checks_in(results, driver)
    none_tried = all(verdict == "not tried" for verdict in verdicts.values())
    if none_tried and (idle := _left_idle(environment.distribution, driver)):
        checks = [idle]
    checks += _unproven(still, environment.distribution, driver)
    wrong = [result.card for result in results if result.verdict == "wrong"]
    return CardTrial([*still, *wrong], checks, results)


def _left_idle(distribution: Distribution, driver: Driver) -> Check | None:
    """A card that TensorFlow is meant for, but that no working driver offers it."""
    meant = [
        card
        for card in driver.installed
        if card.capability and is_for(distribution, card.capability)
    ]
    if not meant or VISIBLE in driver.variables:
        return None
    cure = "`invoke doctor` says what the card needs. Then run the same command again."
    problem = driver.problem or "NVIDIA's driver ignores it."
    return Unfinished(NAME, "failed", f"{meant[0].name}: {problem}", cure)


def _unproven(
    hidden: Sequence[ShownCard], distribution: Distribution, driver: Driver
) -> Iterator[Check]:
    """A card is excused only if this TensorFlow is not for it, or if it has left the machine."""
    if not hidden:
        return
    shown = (ask_driver(every_card=True) if VISIBLE in driver.variables else driver).cards
    for card in hidden:
        if card == OPENCL_DEVICES:
            counts = distribution.contents.sycl
        else:
            has_left = shown and card.id not in {card.id for card in shown}
            counts = not has_left and is_for(distribution, card.capability)
        if counts:
            reason = f"{card} failed its checks here earlier, and has not passed them since."
            cure = f"Run the same command again, with the card free and {VISIBLE} not set."
            yield Unfinished("hidden card", "failed", reason, cure)


def write_card_report(
    folder: Path,
    distribution: Distribution,
    results: Sequence[CardResult],
    driver: Driver,
    machine: Profile,
) -> Path | None:
    """Nothing is written unless a card has passed or failed. The checks name no path already."""
    if not (decided := [result for result in results if result.verdict in ("passed", "wrong")]):
        return None
    report = {
        "format": FORMAT,
        "real": not driver.is_virtual,
        "tensorflow": str(wheel_name(distribution).version),
        "method": distribution.target.method,
        "cuda": distribution.contents.cuda,
        "cudnn": distribution.contents.cudnn,
        "ptx_compiler": distribution.contents.ptx_compiler,
        "driver": driver.version,
        "cpu": machine.cpu,
        "glibc": machine.glibc,
        "cards": [
            {
                "name": result.card.name,
                "capability": result.card.capability,
                "verdict": result.verdict,
                "checks": [_without_names(check) for check in result.checks],
            }
            for result in decided
        ],
    }
    replace_file(folder / REPORT, json_bytes(report))
    return folder / REPORT


def card_notes(report: Path | None, hidden: Sequence[ShownCard]) -> Iterator[str]:
    if report:
        yield f"A report on the card, with no private data, for a bug report: {report}"
    for card in hidden:
        yield f"{card} failed its checks, so it is hidden from TensorFlow in this environment."
    if hidden:
        yield "To check again, as after a change of driver, run this same command."


def _without_names(check: Check) -> dict[str, str]:
    """When the driver fails, TensorFlow's last words can name the computer or the very card."""
    private = rf"GPU-[0-9a-f-]{{8,}}|(?<![\w-]){re.escape(platform.node() or '$HOST')}(?![\w-])"
    return {
        "name": check.name,
        "status": check.status,
        "reason": re.sub(private, "...", check.reason),
    }
