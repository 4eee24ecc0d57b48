"""The tasks that only decide: `targets` and `plan`."""

import platform
from collections.abc import Sequence
from pathlib import Path

from tfrevive.catalog.model import Catalog, Target
from tfrevive.core.errors import BadInput
from tfrevive.core.findings import errors_in
from tfrevive.core.folders import Cache
from tfrevive.machine.detect import this_machine
from tfrevive.machine.profile import Profile
from tfrevive.plan.bazel_flags import Sharing
from tfrevive.plan.retarget_plan import RetargetPlan, make_retarget_plan
from tfrevive.plan.source_plan import SourcePlan, make_source_plan


def targets(catalog: Catalog) -> list[dict[str, str]]:
    return [catalog.describe(name) for name in catalog.targets]


def plan(
    catalog: Catalog,
    target: Target,
    run_profile: Profile | None = None,
    *,
    jobs: int | None = None,
    bazel_args: Sequence[str] = (),
    mirror: Path | None = None,
    sharing: Sharing | None = None,
    artifact: str = "wheel",
    force: bool = False,
) -> SourcePlan:
    """For this machine and its cache. `run_profile` is the machine that the wheel is for."""
    return make_source_plan(
        catalog,
        target,
        _builder(target, run_profile),
        Cache.default(),
        run_profile=run_profile,
        jobs=jobs,
        bazel_args=bazel_args,
        mirror=mirror,
        sharing=sharing,
        artifact=artifact,
        force=force,
    )


def retarget_plan(
    catalog: Catalog,
    target: Target,
    run_profile: Profile | None = None,
    *,
    jobs: int | None = None,
    force: bool = False,
) -> RetargetPlan:
    machine, cache = _builder(target, run_profile), Cache.default()
    return make_retarget_plan(
        catalog, target, machine, cache, run_profile=run_profile, jobs=jobs, force=force
    )


def _builder(target: Target, run_profile: Profile | None) -> Profile:
    """Nothing is cross-compiled, so the plan for another system is that machine's own."""
    machine = this_machine()
    return (
        run_profile
        if run_profile and machine.system != run_profile.system == target.system
        else machine
    )


def refuse_if_doomed(made: SourcePlan | RetargetPlan) -> None:
    if errors := errors_in(made.findings):
        names = ", ".join(dict.fromkeys(finding.id for finding in errors))
        raise BadInput(f"The plan is refused ({names}).", "Apply the cures above, or pass --force.")


def refuse_if_elsewhere(made: SourcePlan | RetargetPlan) -> None:
    if made.machine.system != platform.system():
        cause = f"This plan is for a {made.machine.system} machine, and can only be shown here."
        raise BadInput(cause, "Run the command on that machine.")
