"""Times retargeting the real wheel against its compiler's own time, with the downloads at hand."""

import os
import statistics
from pathlib import Path

from tests.bench.targets import Target
from tests.bench.timing import bench_folder, summed_peak_mib, timed
from tests.integration.inspecting import record_of
from tests.integration.parts import ptx_compiler
from tests.support.command import INVOKE
from tfrevive.core.files import remove_tree
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import remove_ours
from tfrevive.machine.resources import usable_cores

ALLOWANCE, LARGEST_MIB, LONGEST_IDLE = 1.25, 2 * 10**9 / 2**20, 2


def main():
    flags = ["--target=cc30-retarget", f"--set=ptx-compiler={ptx_compiler()}"]
    build = [*INVOKE, "build", *flags]
    with bench_folder() as folder:
        modules = Cache.default().work / "compiled-modules"
        original = timed(*INVOKE, "setup-toolchain", *flags, cwd=folder).output.split()[-2]
        remove_ours(modules)
        cold = timed(*build, cwd=folder)
        compiler = record_of(Path(cold.output.splitlines()[0]))["retarget"]["compiler_cpu_seconds"]
        idle = statistics.median(timed(*build, cwd=folder).seconds for _ in range(9))
        repack = timed("unzip", "-q", original, "-d", "plain", cwd=folder).seconds
        repack += timed("zip", "-qr", "plain.zip", "plain", cwd=folder).seconds
        remove_ours(modules)
        remove_tree(folder / "dist")
        peak = summed_peak_mib(*build, "--jobs=2", cwd=folder, env=os.environ)
    limit = ALLOWANCE * compiler / usable_cores() + repack
    print(
        f"{cold.messages[cold.messages.index('Step times') :].partition('Next')[0]}"
        f"cold build {cold.seconds:.0f} s, limit {limit:.0f} s: the compiler took {compiler:.0f}"
        f" CPU-seconds on {usable_cores()} cores, and unzip and zip {repack:.0f} s\n"
        f"peak with two jobs {peak:.0f} MiB; with nothing changed {idle:.2f} s"
    )
    yield Target("the cold build's time in s", cold.seconds, "at most", limit)
    yield Target("the peak in MiB", peak, "at most", LARGEST_MIB)
    yield Target("the time with nothing changed in s", idle, "under", LONGEST_IDLE)
