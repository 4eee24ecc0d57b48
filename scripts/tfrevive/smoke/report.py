"""The outcome of each check, and the summary of them all."""

import os
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from tfrevive.core.console import with_program
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import read_json, write_atomically, write_json
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import EVERYTHING, claim, is_claimed, make_way
from tfrevive.diagnose.failure import explained, faults_in
from tfrevive.package.distribution import Distribution
from tfrevive.package.private_paths import PathHider

FORMAT = 1
Status = Literal["passed", "failed", "simulated", "not run"]


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    reason: str
    cure: str = ""

    def __str__(self) -> str:
        detail = textwrap.indent(f"{self.reason}\n{with_program(self.cure)}", " " * 28).strip()
        return f"{self.status:<9}  {self.name:<15}  {detail}"


class Unfinished(Check):
    """A failure that says nothing against the card, such as a lack of memory."""


class TurnedAway(Unfinished):
    """This TensorFlow would not use the card. Another may."""


def all_clear(checks: Sequence[Check]) -> bool:
    return not any(check.status == "failed" for check in checks)


def summary_json(distribution: Distribution, checks: Sequence[Check]) -> dict[str, object]:
    return {
        "format": FORMAT,
        "wheel": str(distribution.contents.path),
        "target": distribution.target.name,
        "capabilities": distribution.target.capabilities,
        "march": distribution.target.march,
        "ok": all_clear(checks),
        "checks": [asdict(check) for check in checks],
    }


def require_clear(results: Sequence[Check], headline: str, log: Path) -> None:
    if not all_clear(results):
        failed = [check for check in results if check.status == "failed"]
        # A check with a cure of its own has said more than the log can.
        unexplained = any(not check.cure or check.cure.startswith("See ") for check in failed)
        faults = faults_in(log) if unexplained else []
        cure = explained(faults) if faults else "Each failed check above has its cure."
        raise ReviveError(f"{headline}: {', '.join(check.name for check in failed)}.", cure)


def start_log(log: Path, summary: Path) -> None:
    """An earlier run's summary must not outlive a run that fails before it has one."""
    match read_json(summary):
        # The first release left no marks.
        case {"format": 1, "checks": list()} if not is_claimed(summary) and not is_claimed(log):
            claim(summary)
            claim(log)
    make_way(summary)
    make_way(log)
    claim(log, EVERYTHING)
    log.touch()


def write_summary(file: Path, distribution: Distribution, checks: Sequence[Check]) -> None:
    """It lies beside the wheel and gets passed on with it, so it names no folder."""
    summary = {**summary_json(distribution, checks), "wheel": distribution.contents.path.name}
    write_json(file, _hider(distribution, file).data(summary))
    claim(file)


def finish_log(log: Path, distribution: Distribution) -> None:
    """The same goes for the log."""
    hider = _hider(distribution, log)
    with suppress(FileNotFoundError):
        write_atomically(log, os.fsencode(hider.text(os.fsdecode(log.read_bytes()))))


def _hider(distribution: Distribution, file: Path) -> PathHider:
    own = filter(None, (tool.own_path for tool in distribution.target.tools.values()))
    return PathHider(Cache.default(), [file, distribution.contents.path, *own])
