"""The tasks that use the toolchain."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from tfrevive.bazel import rehearsal
from tfrevive.bazel.bazelrc import check_effect
from tfrevive.bazel.disk_room import require_room, room_to_reserve
from tfrevive.bazel.launch import bazel_environment, new_log, run_to_the_end, staying_awake
from tfrevive.bazel.package import finished, package
from tfrevive.bazel.preparation import Prepared, prepared
from tfrevive.bazel.testing import run_tests
from tfrevive.catalog.model import Catalog
from tfrevive.core.console import say, step
from tfrevive.core.process import run_attached
from tfrevive.machine.profile import Profile
from tfrevive.package.record import UNPROVEN, move_up, results_folder
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.smoke.suite import prove_result
from tfrevive.toolchain.setup import Toolchain, toolchain_for
from tfrevive.toolchain.sources import Sources


def setup_toolchain(plan: SourcePlan, sources: Sources) -> Toolchain:
    with toolchain_for(plan, sources) as toolchain:
        return toolchain


def configure(plan: SourcePlan, sources: Sources) -> None:
    with prepared(plan, sources):
        check_effect(plan)


def rehearse(plan: SourcePlan, sources: Sources) -> list[str]:
    with prepared(plan, sources) as tree:
        check_effect(plan)
        return [*rehearsal.rehearse(plan, tree.state), *rehearsal.downloaded_python(plan)]


def test(plan: SourcePlan, sources: Sources, patterns: Sequence[str]) -> None:
    with prepared(plan, sources) as tree:
        check_effect(plan)
        rehearsal.ensure_rehearsed(plan, tree.state)
        with staying_awake():
            run_tests(plan, patterns)


def build(
    catalog: Catalog,
    plan: SourcePlan,
    sources: Sources,
    dist: Path,
    run_profile: Profile | None = None,
) -> Path:
    """Returns the wheel, the archive or the folder. It is in `unproven` until it is proved."""
    folder = results_folder(plan.target, dist)
    with prepared(plan, sources, room_to_reserve(plan)) as tree:
        if result := finished(tree, folder):
            say("Nothing has changed since this was built.")
            return result
        result = finished(tree, folder / UNPROVEN) or _compile_into(tree, folder / UNPROVEN)
        prove_result(catalog, plan, result, sources, run_profile)
        return move_up(result)


def _compile_into(tree: Prepared, folder: Path) -> Path:
    plan = tree.toolchain.plan
    if not plan.force:
        require_room(plan)
    flags = check_effect(plan)
    rehearsal.ensure_rehearsed(plan, tree.state)
    log = new_log(plan, "build")
    with staying_awake():
        # Everything is downloaded in this pass, so a dead address shows before hours of work.
        with step("Fetching and analysing with Bazel"):
            run_to_the_end(plan, SourcePlan.bazel_analysis, log, "Analysing")
        rehearsal.ensure_python_rehearsed(plan, tree.state)
        with step("Compiling with Bazel"):
            expected = plan.target.release.actions.get(plan.artifact, 0)
            run_to_the_end(plan, SourcePlan.bazel_build, log, "Compiling", expected)
        with step("Packaging"):
            return package(tree, folder, flags, log)


def shell(plan: SourcePlan, sources: Sources) -> int:
    """Returns the shell's exit status."""
    with prepared(plan, sources), bazel_environment(plan, plan.local_flags) as variables:
        command = shlex.join(["bazel", *plan.bazel_build()[len(plan.bazel) :]])
        say(f"This shell has only the build's environment. To compile, run:\n  {command}")
        terminal = {"TERM": os.environ.get("TERM", "dumb"), "PS1": f"({plan.target.name}) \\w\\$ "}
        environment = {**variables, **terminal}
        return run_attached(["/bin/bash", "--norc"], env=environment, cwd=plan.layout.tree)
