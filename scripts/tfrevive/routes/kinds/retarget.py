"""A published TensorFlow whose GPU code is compiled again for capability 3.0.

Each step imports what it alone uses, so that `doctor` and `plan` need not wait for it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from tfrevive.catalog.model import Conda, Tool
from tfrevive.core.cache import in_use
from tfrevive.core.console import say
from tfrevive.core.errors import BadInput, Finding
from tfrevive.core.files import locked
from tfrevive.machine.cards import LOWEST_CAPABILITY, within_reach
from tfrevive.machine.described import Machine
from tfrevive.machine.march import best_march
from tfrevive.machine.profile import Profile
from tfrevive.package.record import UNPROVEN, intact, move_up, results_folder
from tfrevive.plan.resolve import DEFAULT_TARGET
from tfrevive.plan.retarget_plan import RetargetPlan, check_cards, least_glibc, make_retarget_plan
from tfrevive.routes.built import BuiltRoute
from tfrevive.routes.model import Context, Needs, Route, Tier
from tfrevive.toolchain.space import download_size


@dataclass(frozen=True, kw_only=True)
class RetargetRoute(BuiltRoute[RetargetPlan]):
    tier = Tier.MINUTES
    kind = "retarget"

    @classmethod
    def offer(
        cls, context: Context, machine: Machine, name: str, releases: SpecifierSet
    ) -> Route | None:
        route = super().offer(context, machine, name, releases)
        if not route or not machine.lacks_avx or route.needs.cpu_flag == "avx":
            return route
        # As with a ready build, that is the CPU on which it is tried.
        march = best_march(machine.profile.cpu_flags)
        return replace(route, target=replace(route.target, march=march))

    @property
    def way(self) -> str:
        maker = "conda-forge's" if isinstance(self._original.source, Conda) else "the official"
        return f"{maker} TensorFlow {self.tensorflow} retargeted to the card, which takes minutes"

    @property
    def needs(self) -> Needs:
        return Needs(
            capabilities=SpecifierSet(f"=={LOWEST_CAPABILITY}"),
            cpu_flag="avx" if self._original.avx else "pni",
            glibc=least_glibc(self.target),
        )

    @property
    def _original(self) -> Tool:
        return self.target.tools["tensorflow"]

    @property
    def download_bytes(self) -> int:
        # Unless there is a bridge to compile, the system's GCC spares the pinned one's download.
        spared = None if self._original.bridge else "host-gcc"
        tools = (tool for key, tool in self.target.tools.items() if key != spared)
        return download_size(tools, self.context.cache.downloads)

    def check(self) -> Iterable[Finding]:
        return check_cards(self.target, within_reach(self.machine.profile))

    def make_plan(self, builder: Profile) -> RetargetPlan:
        context, options = self.context, self.context.build
        for_bazel = {
            "--bazel-arg": options.bazel_args,
            "--disk-cache": options.sharing.disk_cache,
            "--remote-cache": options.sharing.remote_cache,
            "--remote-executor": options.sharing.remote_executor,
            "--artifact": options.artifact != "wheel",
        }
        for flag in filter(for_bazel.get, for_bazel):
            cause = f"{flag} means nothing to {self.name}, which makes a wheel with no Bazel."
            raise BadInput(cause, f"Leave it out, or use --target={DEFAULT_TARGET}.")
        return make_retarget_plan(
            context.catalog, self.target, builder, context.cache, self.run_profile, options
        )

    def set_up(self) -> str:
        from tfrevive.retarget.making import gather

        with in_use(self.context.cache):
            inputs = gather(self.plan, self.context.sources)
        return "\n  ".join(["These match their checksums:", *map(str, inputs.values())])

    def build(self, dist: Path) -> Path:
        from tfrevive.retarget.making import make_with_record
        from tfrevive.smoke.suite import prove_result

        plan, cache, sources = self.plan, self.context.cache, self.context.sources
        folder, pattern = results_folder(plan.target, dist), f"*-{plan.build_tag}-*.whl"
        with in_use(cache), locked(cache.work / f"wheel-{plan.build_tag}"):
            if wheel := intact(folder, pattern):
                say("Nothing has changed since this was built.")
                return wheel
            (plan.layout.work / "logs").mkdir(parents=True, exist_ok=True)
            unproven = folder / UNPROVEN
            wheel = intact(unproven, pattern) or make_with_record(plan, sources, unproven)
            prove_result(self.context.catalog, plan, wheel, sources, self.run_profile)
            return move_up(wheel)

    def fetch(self, mirror: Path) -> None:
        from tfrevive.mirror import save
        from tfrevive.mirror.packages import glibc_for
        from tfrevive.retarget.conda_package import wheel_for_pip
        from tfrevive.retarget.making import gather
        from tfrevive.runtime.environment import pins_for

        cache, sources, glibc = (
            self.context.cache,
            self.context.sources,
            glibc_for(self.run_profile),
        )
        tools, pins = self.plan.target.tools, self.plan.inputs
        release = self._original.number
        save.open_mirror(mirror)
        with in_use(cache):
            inputs = gather(self.plan, sources)
            save.add_files({pins[key].file: file for key, file in inputs.items()}, mirror)
            others = (tool for tool in tools.values() if not tool.content)
            save.save_tools(others, cache, sources, mirror)
            with wheel_for_pip(self._original, mirror / pins["tensorflow"].file, cache) as wheel:
                wanted = [str(wheel), *(pins_for(self.context.catalog, release) if release else [])]
                save.save_packages(tools["python"], wanted, cache, sources, mirror, glibc)
            save.save_tf_revive(cache, sources, mirror, glibc)


ROUTE = RetargetRoute
