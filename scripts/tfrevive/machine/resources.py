"""The memory, cores and disk that this process may use. Bazel's old JDK cannot tell."""

import math
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tfrevive.machine.queries import file_text

ROOT = Path("/")


def usable_memory(root: Path = ROOT) -> int:
    """Bytes: the machine's memory, or the tightest limit on this process's control groups."""
    whole = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([whole, *(limit for limit, _ in _memory_groups(root))])


def available_memory(root: Path = ROOT) -> int:
    """Bytes that other programs have left. The page cache counts as free."""
    rooms = [usable_memory(root)]
    if match := re.search(r"^MemAvailable:\s+(\d+)", _text(root / "proc/meminfo"), re.MULTILINE):
        rooms.append(int(match[1]) << 10)
    for limit, folder in _memory_groups(root):
        held = re.search(r"^(?:anon|total_rss) (\d+)", _text(folder / "memory.stat"), re.MULTILINE)
        rooms.append(max(limit - int(held[1] if held else 0), 0))
    return min(rooms)


def usable_cores(root: Path = ROOT) -> int:
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for folder in _groups(root, "cpu"):
        names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        words = " ".join(_text(folder / name) for name in names).split()
        if len(words) == 2 and all(map(str.isdigit, words)):
            cores.append(math.ceil(int(words[0]) / int(words[1])))
    return min(filter(None, cores), default=1)


def _memory_groups(root: Path) -> Iterator[tuple[int, Path]]:
    for folder in _groups(root, "memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            if (text := _text(folder / name).strip()).isdigit():
                yield int(text), folder


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """This process's group and those above it, in both versions of cgroups."""
    mount = root / "sys/fs/cgroup"
    yield from (mount, mount / controller)
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (mount / controllers / part for part in (own, *own.parents))


def _text(file: Path) -> str:
    return file.read_text() if file.is_file() else ""


@dataclass(frozen=True)
class Disk:
    free: int
    """Bytes."""
    filesystem: str | None
    options: frozenset[str]
    writable: bool


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.exists(path))


def disk_of(folder: Path, root: Path = ROOT) -> Disk:
    existing = nearest_existing(folder)
    deepest, filesystem, options = -1, None, ""
    for line in file_text(root / "proc/self/mounts").splitlines():
        _, escaped, kind, flags, *_ = line.split(" ")
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
        # Of two mounts on one point, the later hides the earlier.
        if folder.is_relative_to(point) and len(point.parts) >= deepest:
            deepest, filesystem, options = len(point.parts), kind, flags
    return Disk(
        free=shutil.disk_usage(existing).free,
        filesystem=filesystem,
        options=frozenset(options.split(",")),
        writable=existing.is_dir() and os.access(existing, os.W_OK),
    )
