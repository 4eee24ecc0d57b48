"""A small report on the cards that were checked, which a user can attach to a bug report."""

import platform
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from tfrevive.core.files import json_bytes
from tfrevive.core.ownership import replace_file
from tfrevive.machine.profile import Profile
from tfrevive.runtime.driver import Driver, ShownCard
from tfrevive.runtime.needs import wheel_name
from tfrevive.smoke.real_card import CardResult
from tfrevive.smoke.report import Check
from tfrevive.wheel.subject import Subject

FORMAT = 1
FILE = "card-report.json"


def write_card_report(
    folder: Path, subject: Subject, results: Sequence[CardResult], driver: Driver, machine: Profile
) -> Path | None:
    """Nothing is written unless a card has passed or failed. The checks name no path already."""
    if not (decided := [result for result in results if result.verdict in ("passed", "wrong")]):
        return None
    report = {
        "format": FORMAT,
        "real": not driver.is_virtual,
        "tensorflow": str(wheel_name(subject).version),
        "method": subject.target.method,
        "cuda": subject.contents.cuda,
        "cudnn": subject.contents.cudnn,
        "ptx_compiler": subject.contents.ptx_compiler,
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
    replace_file(folder / FILE, json_bytes(report))
    return folder / FILE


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
