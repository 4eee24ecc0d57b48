"""Checks that the disks have room for what is left of a build."""

from collections import Counter
from pathlib import Path

from tfrevive.core.files import disk_usage
from tfrevive.machine.resources import disk_of, nearest_existing
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.space import MEGABYTE, require_space


def room_to_reserve(plan: SourcePlan) -> int:
    """What a resumed build has made already is measured later, under the lock."""
    return 0 if plan.layout.output_base.exists() else plan.output_mb * MEGABYTE


def require_room(plan: SourcePlan) -> None:
    if all(disk_of(folder).free >= size for folder, size in room_needed(plan).items()):
        return
    # Measuring a stopped build's output takes seconds, so it is done only when it can matter.
    made = sum(map(disk_usage, plan.layout.output_base.glob("execroot/*/bazel-out")))
    needed = room_needed(plan, made)
    shared = plan.disk_cache and len(needed) == 1
    purpose = "The build, with its disk cache (--disk-cache=none saves half),"
    for folder, size in needed.items():
        require_space(folder, size, purpose if shared else "The build")


def room_needed(plan: SourcePlan, made: int = 0) -> dict[Path, int]:
    """Bytes, by a folder on each disk. The disk cache holds a second copy of every output."""
    rest = max(plan.output_mb * MEGABYTE - made, 0)
    disks: dict[int, Path] = {}
    needed: Counter[Path] = Counter()
    for folder in map(nearest_existing, filter(None, (plan.layout.work, plan.disk_cache))):
        needed[disks.setdefault(folder.stat().st_dev, folder)] += rest
    return dict(needed)
