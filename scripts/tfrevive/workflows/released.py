"""Functions that an earlier release offered, and that no task calls. See tfrevive.moves."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from tfrevive.bazel.disk_room import room_to_reserve
from tfrevive.bazel.preparation import prepared
from tfrevive.bazel.results import UNPROVEN, finished, move_up, results_folder
from tfrevive.catalog.model import Catalog
from tfrevive.core.console import say
from tfrevive.machine.profile import Profile
from tfrevive.plan.plan import Plan
from tfrevive.smoke.proof import prove_result
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows.build import compile_into


class _Options(Protocol):
    catalog: Catalog
    sources: Sources
    runner: Profile | None


def build(plan: Plan, sources: Sources, dist: Path, prove: Callable[[Path], None]) -> Path:
    """A build whose proof is the caller's own."""
    folder = results_folder(plan, dist)
    with prepared(plan, sources, room_to_reserve(plan)) as tree:
        if result := finished(tree, folder):
            say("Nothing has changed since this was built.")
            return result
        result = finished(tree, folder / UNPROVEN) or compile_into(tree, folder / UNPROVEN)
        prove(result)
        return move_up(result)


def prove_built(options: _Options, plan: Plan, result: Path) -> None:
    prove_result(options.catalog, plan, result, options.sources, options.runner)
