"""From a plan to a configured source tree. Each step does nothing if its work is already done."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from tfrevive.bazel.bazelrc import patch_bazelrc
from tfrevive.bazel.configure import ensure_configured
from tfrevive.bazel.downloads import take_bazel_downloads
from tfrevive.bazel.replacements import ensure_replacements
from tfrevive.bazel.tree import changed_files, ensure_tree, source_state
from tfrevive.core.files import fingerprint
from tfrevive.core.secrets import without_credentials
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.setup import Toolchain, toolchain_for
from tfrevive.toolchain.sources import Sources


@dataclass(frozen=True)
class Prepared:
    """A configured tree, which no other run can touch."""

    toolchain: Toolchain
    changes: Mapping[str, str | None]
    state: str
    """Names everything that decides what a build makes."""

    @property
    def build_tag(self) -> str:
        """It goes in the wheel's name, where it must start with a digit."""
        return "0" + self.state[:8]


@contextmanager
def prepared(plan: SourcePlan, sources: Sources, reserve: int = 0) -> Iterator[Prepared]:
    layout = plan.layout
    with toolchain_for(plan, sources, reserve) as toolchain:
        prepare_tree(plan)
        take_bazel_downloads(sources.folder, layout.cache)
        changes = changed_files(layout.folder("tensorflow"), layout.tree, layout.cache)
        flags = [without_credentials(flag) for flag in plan.user_args]
        inputs = (layout.work.name, source_state(layout.tree), plan.configure_env, flags, changes)
        yield Prepared(toolchain, changes, fingerprint(*inputs))


def prepare_tree(plan: SourcePlan) -> None:
    ensure_tree(plan)
    ensure_replacements(plan)
    ensure_configured(plan)
    patch_bazelrc(plan.layout.user_rc, plan.bazelrc)
