"""The flags that steer Bazel without changing what it makes, as each age of Bazel spells them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from packaging.version import Version

from tfrevive.core.errors import Finding
from tfrevive.machine.profile import Profile
from tfrevive.plan.layout import Layout

# The least heap. docs/reference/figures.md has what the whole wheel's graph was measured to need.
BAZEL_HEAP_MB = 2048
LARGEST_HEAP_MB = 8192
JVM_FLAG = "--host_jvm_args="
JOB_MEMORY_MB = 2048
OLDEST_WITH_CACHES = "0.16"
# A start-up option for runs of seconds, in which the JVM's optimiser only takes a core away.
SHORT_RUN = "--host_jvm_args=-XX:TieredStopAtLevel=1"
_HEAP = re.compile(rf"^{JVM_FLAG}-Xmx(\d{{1,15}})([kKmMgG]?)$", re.MULTILINE)
_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


@dataclass(frozen=True, kw_only=True)
class Sharing:
    """Where Bazel may find downloads and keep results, and who else may do the work."""

    disk_cache: Path | Literal["none"] | None = None
    """By default it is in the cache, unless a remote service takes its place."""
    remote_cache: str | None = None
    remote_executor: str | None = None
    mirror: Path | None = None
    offline: bool = False


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    """What the flags say about a build, beyond its target."""

    jobs: int | None = None
    bazel_args: Sequence[str] = ()
    sharing: Sharing = field(default_factory=Sharing)
    artifact: str = "wheel"
    force: bool = False


def at_least(layout: Layout, version: str) -> bool:
    number = layout.target.tools["bazel"].number
    return not number or number >= Version(version)


def heap_mb(machine: Profile, bazel_args: Sequence[str] = ()) -> int:
    """An eighth of the memory, within limits, unless the user has given a size."""
    if sizes := _HEAP.findall("\n".join(bazel_args)):
        number, unit = sizes[-1]
        return int(number) * _BYTES[unit.lower()] >> 20
    return min(max(machine.memory_mb // 8, BAZEL_HEAP_MB), LARGEST_HEAP_MB)


def heap_flag(megabytes: int) -> str:
    return f"{JVM_FLAG}-Xmx{megabytes}m"


def startup(layout: Layout, heap: int = BAZEL_HEAP_MB) -> list[str]:
    return [
        str(layout.program("bazel")),
        # No server, so nothing outlives a run or holds memory after it.
        "--batch",
        *(["--nohome_rc", "--nosystem_rc"] if at_least(layout, "0.18") else []),
        f"--output_user_root={layout.bazel_root}",
        f"--output_base={layout.output_base}",
        heap_flag(heap),
        f"--host_jvm_args=-Djavax.net.ssl.trustStore={layout.truststore}",
    ]


def default_jobs(machine: Profile, heap: int = BAZEL_HEAP_MB) -> int:
    return min(machine.cores, _compiler_memory(machine, heap) // JOB_MEMORY_MB)


def _compiler_memory(machine: Profile, heap: int) -> int:
    free = machine.memory_mb if machine.available_mb is None else machine.available_mb
    return max(free - heap, JOB_MEMORY_MB)


def disk_cache(layout: Layout, sharing: Sharing) -> Path | None:
    remote = sharing.remote_cache or sharing.remote_executor
    folder = sharing.disk_cache or ("none" if remote else layout.cache.bazel_results)
    return folder if folder != "none" and at_least(layout, OLDEST_WITH_CACHES) else None


def local_flags(layout: Layout, machine: Profile, sharing: Sharing, heap: int) -> Iterator[str]:
    cache, memory = layout.cache, _compiler_memory(machine, heap)
    if at_least(layout, "0.26"):
        yield f"--local_ram_resources={memory}"
    else:
        yield f"--local_resources={memory},{machine.cores},1.0"
    if at_least(layout, OLDEST_WITH_CACHES):
        yield f"--repository_cache={cache.bazel_downloads}"
        yield from (f"--distdir={folder}" for folder in (sharing.mirror, cache.downloads) if folder)
    # Every action's key holds PATH, which names the work folder, which names the toolchain.
    if results := disk_cache(layout, sharing):
        yield f"--disk_cache={results}"
    if sharing.offline and at_least(layout, "5"):
        yield "--experimental_repository_disable_download"
    if sharing.remote_cache:
        yield f"--remote_cache={sharing.remote_cache}"
    if sharing.remote_executor:
        yield f"--remote_executor={sharing.remote_executor}"
        # TensorFlow's rc files ask for local execution under each of these names.
        for flag in ("--spawn_strategy", "--genrule_strategy", "--strategy=Genrule"):
            yield f"{flag}=remote,local"
    yield from ("--verbose_failures", "--show_progress_rate_limit=1")


def check_sharing(layout: Layout, sharing: Sharing) -> Iterator[Finding]:
    wanted = [
        ("--remote-cache", sharing.remote_cache, "0.26"),
        ("--remote-executor", sharing.remote_executor, "0.27"),
        ("--disk-cache", isinstance(sharing.disk_cache, Path), OLDEST_WITH_CACHES),
        ("--set replace.NAME", layout.target.replaced, OLDEST_WITH_CACHES),
    ]
    for flag, given, oldest in wanted:
        if given and not at_least(layout, oldest):
            cause = f"{flag} needs Bazel {oldest} or later, not {layout.target.tools['bazel']}."
            yield Finding("bazel-too-old", "error", cause, f"Leave out {flag}.")
