"""The task that fills a mirror."""

from pathlib import Path

from tfrevive.bazel.preparation import prepared
from tfrevive.catalog.model import Catalog
from tfrevive.core.cache import in_use
from tfrevive.core.console import say
from tfrevive.core.folders import Cache
from tfrevive.machine.profile import Profile
from tfrevive.mirror import save
from tfrevive.mirror.packages import glibc_for
from tfrevive.mirror.save import open_mirror
from tfrevive.package.distribution import Distribution
from tfrevive.package.libraries import libraries_for
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.runtime.environment import gpu_requirements_for, python_for, requirements_for
from tfrevive.runtime.packages import locked_packages
from tfrevive.toolchain.sources import Sources


def fetch(
    catalog: Catalog,
    plan: SourcePlan,
    sources: Sources,
    mirror: Path,
    run_profile: Profile | None = None,
) -> None:
    """Everything for `build`, and for `smoke` and `install` on what it makes."""
    cache, python = plan.layout.cache, plan.target.tools["python"]
    glibc = glibc_for(run_profile)
    open_mirror(mirror)
    with prepared(plan, sources):
        # The tools go first, so that a dead dependency does not cost the user these.
        save.save_tools(save.tools_for(catalog, plan), cache, sources, mirror)
        save.save_commit(plan, sources, mirror)
        save.save_packages(python, save.packages_for(catalog, plan), cache, sources, mirror, glibc)
        save.save_tf_revive(cache, sources, mirror, glibc)
        save.save_bazel_downloads(plan, mirror)
    if plan.target.release.fetch_warning:
        say(f"warning: {plan.target.release.fetch_warning}")


def fetch_for_wheel(
    distribution: Distribution, cache: Cache, sources: Sources, mirror: Path
) -> None:
    """Everything for `smoke` and `install` on one wheel."""
    open_mirror(mirror)
    python, gcc = python_for(distribution), distribution.target.tools["host-gcc"]
    wanted = [
        str(distribution.contents.path),
        *requirements_for(distribution),
        *gpu_requirements_for(distribution),
    ]
    glibc = glibc_for(distribution.run_profile, [distribution.contents.path.name])
    with in_use(cache):
        save.save_tools([python, gcc, *libraries_for(distribution)], cache, sources, mirror)
        pins = locked_packages(distribution, sources)
        save.save_packages(python, wanted, cache, sources, mirror, glibc, pins)
        save.save_tf_revive(cache, sources, mirror, glibc)
