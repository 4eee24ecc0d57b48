"""What a source build will cost, with each figure's basis, and what the builder lacks for it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfrevive.catalog.model import Download, Own, Target
from tfrevive.core.console import size_text
from tfrevive.core.errors import Finding
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import is_claimed
from tfrevive.machine.resources import Disk
from tfrevive.plan.bazel_flags import JOB_MEMORY_MB
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.space import MEGABYTE, download_size, unpacked_size

ONE_CORE_HOURS = 14
_NETWORK = ("nfs", "nfs4", "cifs", "smb3", "lustre", "gpfs", "ceph", "9p", "vboxsf", "fuse.sshfs")
_MEMORY = ("tmpfs", "ramfs")
_WITHOUT_LINKS = ("vfat", "exfat", "msdos")
_MOVE = "Set TF_REVIVE_HOME to a folder on a local Linux disk with room."


@dataclass(frozen=True, kw_only=True)
class Estimate:
    download_bytes: int
    disk_bytes: int
    memory_mb: int
    jobs: int
    hours: tuple[int, int]
    basis: dict[str, str]
    """By figure: download, disk, memory, time."""

    @property
    def time(self) -> str:
        low, high = self.hours
        return f"roughly {high} hours" if low == high else f"roughly {low} to {high} hours"


def estimate(plan: SourcePlan) -> Estimate:
    cache, target = plan.layout.cache, plan.target
    # host-gcc and nvcc-gcc are usually one tool.
    tools = {(tool.kind, tool.label): tool for tool in target.tools.values()}.values()
    download = download_size(tools, cache.downloads)
    unpacked = sum(unpacked_size(tool) for tool in tools if not tool.folder(cache.tools).exists())
    output = plan.output_mb * MEGABYTE
    cached = output if plan.disk_cache else 0
    jobs = plan.jobs
    unsized = dict.fromkeys(
        key
        for key, tool in target.tools.items()
        if tool.kind != "repository"
        and not tool.own_path
        and not (tool.pins and all(pin.size for pin in tool.pins))
    )
    return Estimate(
        download_bytes=download,
        disk_bytes=download + unpacked + output + cached,
        memory_mb=plan.heap_mb + jobs * JOB_MEMORY_MB,
        jobs=jobs,
        hours=(math.ceil(ONE_CORE_HOURS / jobs), ONE_CORE_HOURS),
        basis={
            "download": "the pinned files not yet in the cache; no size is known for "
            + ", ".join([*unsized, "TensorFlow's dependencies"]),
            "disk": f"the downloads, {size_text(unpacked)} of unpacked tools, and an"
            f" allowance of {size_text(output)} for Bazel's output"
            + (", twice over for its disk cache" if cached else ""),
            "memory": f"{plan.heap_mb} MB for Bazel and {JOB_MEMORY_MB} MB a job; users report"
            " 2 to 4 GB a job",
            "time": f"not measured here. Users report {ONE_CORE_HOURS} h on one core, 6 h on an old"
            " Xeon and over 9 h on a Core 2 Duo, for various releases; the low figure is the first"
            " divided among the jobs",
        },
    )


def check_supplies(plan: SourcePlan, here: bool) -> Iterator[Finding]:
    """What the build cannot download. Only the disk of a build that runs `here` can be seen."""
    cache = plan.layout.cache
    for tool in plan.target.tools.values():
        if here and tool.folder(cache.tools).exists():
            continue
        if isinstance(tool.source, Own):
            cause = f"You supply {tool}, at {tool.source.path}."
            yield Finding("supply-tool", "warning", cause, tool.source.obtain)
        elif tool.kind == "computecpp" and isinstance(tool.source, Download):
            file = cache.downloads / tool.source.pin.file
            if not (here and file.exists()):
                cause = f"You supply {tool}: Codeplay no longer offers it."
                cure = f"Save a copy as {file}, or add --set computecpp=PATH."
                yield Finding("supply-tool", "warning", cause, cure)


def has_unpublished_files(target: Target, cache: Cache) -> bool:
    """Whether the user has ComputeCpp, and an Eigen, whose archive is named for a commit."""
    tool, downloads = target.tools["computecpp"], cache.downloads
    places = [tool.folder(cache.tools), *(downloads / pin.file for pin in tool.pins)]
    supplied = (file.name for file in downloads.glob("*") if not is_claimed(file))
    eigen = any(re.match(r"(?i).*eigen|[0-9a-f]{7,40}\.", name) for name in supplied)
    has_own = bool(tool.own_path and tool.own_path.exists())
    return (has_own or any(map(Path.exists, places))) and (
        eigen or "eigen_archive" in target.replaced
    )


def check_disk(cache: Path, disk: Disk, needed: int) -> Iterator[Finding]:
    where = f"The cache, {cache},"
    if not disk.writable:
        yield Finding("cache-read-only", "error", f"{where} cannot be written.", _MOVE)
    if disk.filesystem in _NETWORK:
        cause = f"{where} is on {disk.filesystem}. Bazel is slow there, and its locks can fail."
        yield Finding("cache-network", "warning", cause, _MOVE)
    elif disk.filesystem in _MEMORY:
        cause = (
            f"{where} is on {disk.filesystem}: the build's files take memory from the compilers,"
            " and a restart loses them."
        )
        yield Finding("cache-in-memory", "warning", cause, _MOVE)
    elif disk.filesystem in _WITHOUT_LINKS:
        cause = f"{where} is on {disk.filesystem}, which has no symbolic links."
        yield Finding("cache-no-links", "error", cause, _MOVE)
    if "noexec" in disk.options:
        cause = f"{where} is on a disk mounted with noexec, so its compilers cannot run."
        yield Finding("cache-noexec", "error", cause, _MOVE)
    if disk.free < needed:
        cause = f"{where} has {size_text(disk.free)} free, and about {size_text(needed)} is needed."
        yield Finding("disk-space", "warning", cause, _MOVE)
