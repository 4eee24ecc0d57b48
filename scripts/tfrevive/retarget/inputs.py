"""Gets the official wheel and the PTX compiler that a plan names."""

from dataclasses import dataclass
from pathlib import Path

from tfrevive.core.console import step
from tfrevive.plan.retarget_plan import RetargetPlan
from tfrevive.toolchain.provide import provide, show_licences
from tfrevive.toolchain.single_file import obtain
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.space import download_size, require_space


@dataclass(frozen=True)
class Inputs:
    """Each has just been compared with its pinned checksum."""

    wheel: Path
    compiler: Path


def gather(plan: RetargetPlan, sources: Sources, reserve: int = 0) -> Inputs:
    """The caller holds the cache. `reserve` bytes must be free afterwards."""
    cache, tools = plan.layout.cache, plan.target.tools
    wheel, compiler = tools["tensorflow"], tools["ptx-compiler"]
    if not plan.force:
        needed = download_size([wheel, compiler], cache.downloads) + reserve
        require_space(cache.root, needed, "Retargeting")
    provide([tools["python"]], cache, sources, force=plan.force)
    show_licences([compiler])
    with step("Fetching and verifying the PTX compiler and the official wheel"):
        library = obtain(compiler, cache, sources, plan.layout.program("python"))
        return Inputs(obtain(wheel, cache, sources, plan.layout.program("python")), library)
