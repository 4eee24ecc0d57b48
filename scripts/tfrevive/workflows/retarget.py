"""The tasks, for a target that is made from an official wheel."""

from pathlib import Path

from tfrevive.catalog.model import Catalog
from tfrevive.core.cache import in_use
from tfrevive.core.console import say
from tfrevive.core.files import locked
from tfrevive.core.ownership import scratch
from tfrevive.machine.profile import Profile
from tfrevive.mirror import save
from tfrevive.mirror.packages import glibc_for
from tfrevive.mirror.save import add_files, open_mirror
from tfrevive.package.record import UNPROVEN, intact, move_up, put_with_record, results_folder
from tfrevive.plan.retarget_plan import OUTPUT_MB, RetargetPlan
from tfrevive.retarget.making import Inputs, gather, make_wheel
from tfrevive.runtime.environment import pins_for
from tfrevive.smoke.suite import prove_result
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.space import MEGABYTE


def setup_toolchain(plan: RetargetPlan, sources: Sources) -> Inputs:
    with in_use(plan.layout.cache):
        return gather(plan, sources)


def build(
    catalog: Catalog, plan: RetargetPlan, sources: Sources, dist: Path, run_profile: Profile | None
) -> Path:
    """Returns the wheel. It is in `unproven` until a simulated card has been shown it."""
    folder, pattern = results_folder(plan.target, dist), f"*-{plan.build_tag}-*.whl"
    with in_use(plan.layout.cache), locked(plan.layout.cache.work / f"wheel-{plan.build_tag}"):
        if wheel := intact(folder, pattern):
            say("Nothing has changed since this was built.")
            return wheel
        (plan.layout.work / "logs").mkdir(parents=True, exist_ok=True)
        wheel = intact(folder / UNPROVEN, pattern) or _make(plan, sources, folder / UNPROVEN)
        prove_result(catalog, plan, wheel, sources, run_profile)
        return move_up(wheel)


def _make(plan: RetargetPlan, sources: Sources, folder: Path) -> Path:
    inputs = gather(plan, sources, OUTPUT_MB * MEGABYTE)
    with scratch(plan.layout.cache.work / f"wheel-{plan.build_tag}") as staging:
        wheel, account = make_wheel(plan, inputs, staging)
        details = {**plan.to_json(), "retarget": account}
        return put_with_record(wheel, folder, details, plan.layout.cache)


def fetch(
    catalog: Catalog,
    plan: RetargetPlan,
    sources: Sources,
    mirror: Path,
    run_profile: Profile | None = None,
) -> None:
    """Everything for `build`, and for `smoke` and `install` on what it makes."""
    cache, tools, pins = plan.layout.cache, plan.target.tools, plan.inputs
    release, name = tools["tensorflow"].number, pins["tensorflow"].file
    open_mirror(mirror)
    with in_use(cache):
        inputs = gather(plan, sources)
        add_files({name: inputs.wheel, pins["ptx-compiler"].file: inputs.compiler}, mirror)
        save.save_tools(
            (tool for tool in tools.values() if not tool.content), cache, sources, mirror
        )
        wanted = [str(mirror / name), *(pins_for(catalog, release) if release else [])]
        save.save_packages(tools["python"], wanted, cache, sources, mirror, glibc_for(run_profile))
        save.save_tf_revive(cache, sources, mirror, glibc_for(run_profile))
