"""Functions that an earlier release offered, and that no task calls. See tfrevive.moves."""

from pathlib import Path
from typing import Protocol

from tfrevive.catalog.model import Catalog
from tfrevive.machine.profile import Profile
from tfrevive.plan.plan import Plan
from tfrevive.smoke.proof import prove_result
from tfrevive.toolchain.sources import Sources


class _Options(Protocol):
    catalog: Catalog
    sources: Sources
    runner: Profile | None


def prove_built(options: _Options, plan: Plan, result: Path) -> None:
    prove_result(options.catalog, plan, result, options.sources, options.runner)
