"""A build from source, with Bazel.

Each step imports what it alone uses, so that `doctor` and `plan` need not wait for it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.errors import Finding
from tfrevive.machine.cards import within_reach
from tfrevive.machine.profile import Profile
from tfrevive.machine.resources import disk_of
from tfrevive.plan.profile_rules import SYSROOT_GLIBC, check_cpu_floor, check_gpu, check_run_profile
from tfrevive.plan.source_plan import SourcePlan, make_source_plan
from tfrevive.routes.built import BuiltRoute
from tfrevive.routes.estimate import (
    Estimate,
    check_disk,
    check_supplies,
    estimate,
    has_unpublished_files,
)
from tfrevive.routes.model import Needs, Tier


@dataclass(frozen=True, kw_only=True)
class SourceRoute(BuiltRoute[SourcePlan]):
    tier = Tier.HOURS
    kind = "source"

    @property
    def way(self) -> str:
        return f"a build of TensorFlow {self.tensorflow} from source, which takes hours"

    @property
    def needs(self) -> Needs:
        """It is compiled for whichever card and CPU there are."""
        return Needs(glibc=SYSROOT_GLIBC if self.target.system == "Linux" else None)

    @cached_property
    def estimate(self) -> Estimate:
        return estimate(self.plan)

    @property
    def download_bytes(self) -> int:
        return self.estimate.download_bytes

    @property
    def is_at_hand(self) -> bool:
        return self.target.backend != "sycl" or has_unpublished_files(
            self.target, self.context.cache
        )

    @property
    def builder_findings(self) -> Sequence[Finding]:
        here, root = self.builds_here, self.context.cache.root
        # A machine that is known only by name has no memory, libraries or tools to find fault with.
        planned = self.plan.findings if here or self.machine.source != "name" else ()
        disk = check_disk(root, disk_of(root), self.estimate.disk_bytes) if here else ()
        return [*planned, *check_supplies(self.plan, here), *disk]

    def check(self) -> Iterable[Finding]:
        profile = within_reach(self.machine.profile)
        if self.machine.source != "name":
            return check_run_profile(self.target, profile)
        return [*check_gpu(self.target, profile), *check_cpu_floor(self.target, profile)]

    def make_plan(self, builder: Profile) -> SourcePlan:
        context = self.context
        return make_source_plan(
            context.catalog, self.target, builder, context.cache, self.run_profile, context.build
        )

    def set_up(self) -> str:
        from tfrevive.toolchain.setup import toolchain_for

        with toolchain_for(self.plan, self.context.sources) as toolchain:
            found, folder = toolchain.confirmed.items(), self.plan.layout.folder
        heading = "The toolchain is ready. These are the versions that the tools themselves give:"
        return "\n  ".join(
            [heading, *(f"{key:<9} {number:<9} {folder(key)}" for key, number in found)]
        )

    def build(self, dist: Path) -> Path:
        from tfrevive.bazel.package import compile_into, finished, room_to_reserve
        from tfrevive.bazel.preparation import prepared
        from tfrevive.package.record import UNPROVEN, move_up, results_folder
        from tfrevive.smoke.suite import prove_result

        plan, sources, folder = self.plan, self.context.sources, results_folder(self.target, dist)
        with prepared(plan, sources, room_to_reserve(plan)) as tree:
            if result := finished(tree, folder):
                say("Nothing has changed since this was built.")
                return result
            result = finished(tree, folder / UNPROVEN) or compile_into(tree, folder / UNPROVEN)
            prove_result(self.context.catalog, plan, result, sources, self.run_profile)
            return move_up(result)

    def fetch(self, mirror: Path) -> None:
        from tfrevive.bazel.preparation import prepared
        from tfrevive.mirror import save
        from tfrevive.mirror.packages import glibc_for

        plan, catalog, sources = self.plan, self.context.catalog, self.context.sources
        cache, python, glibc = (
            self.context.cache,
            self.target.tools["python"],
            glibc_for(self.run_profile),
        )
        save.open_mirror(mirror)
        with prepared(plan, sources):
            # The tools go first, so that a dead dependency does not cost the user these.
            save.save_tools(save.tools_for(catalog, plan), cache, sources, mirror)
            save.save_commit(plan, sources, mirror)
            wanted = save.packages_for(catalog, plan)
            save.save_packages(python, wanted, cache, sources, mirror, glibc)
            save.save_tf_revive(cache, sources, mirror, glibc)
            save.save_bazel_downloads(plan, mirror)
        if warning := self.target.release.fetch_warning:
            say(f"warning: {warning}")


ROUTE = SourceRoute
