"""Times retargeting against its compiler's own time, and `install`. The downloads are at hand."""

import os
import re
import statistics

from tests.bench.targets import Target
from tests.bench.timing import bench_folder, summed_peak_mib, timed
from tests.integration.inspecting import record_of
from tests.support.command import INVOKE
from tests.virtual_card.machine import Card, VirtualMachine
from tfrevive.core.files import remove_tree
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import remove_ours
from tfrevive.machine.resources import usable_cores

TARGETS = ("cc30-retarget-tf2.10", "cc30-retarget-tf2.6", "cc30-retarget")
ALLOWANCE, LARGEST_MIB, LONGEST_IDLE, LONGEST_INSTALL = 1.15, 2 * 10**9 / 2**20, 2, 600
_STEP = re.compile(
    r"^==> (?:Packing|Reading|Compiling|Writing).*\n(?:    .*\n)*?"
    r"    done in (?:(\d+) min )?([\d.]+) s",
    re.MULTILINE,
)


def converting_seconds(messages):
    steps = _STEP.findall(messages)
    assert len(steps) >= 3
    return sum(60 * int(minutes or 0) + float(seconds) for minutes, seconds in steps)


def repacking_seconds(original, folder):
    """To unpack it, and to pack it as a wheel is, with the usual programs."""
    (plain := folder / "plain").mkdir()
    unpack = ["unzip", "-q"] if original.endswith(".whl") else ["tar", "xf"]
    seconds = timed(*unpack, original, cwd=plain).seconds
    seconds += timed("zip", "-qr", "../plain.zip", ".", cwd=plain).seconds
    remove_tree(plain)
    return seconds


def measure(target, folder):
    env = {**os.environ, **VirtualMachine(folder / "machine", Card("3.0")).variables}
    build, modules = (
        [*INVOKE, "build", f"--target={target}"],
        Cache.default().work / "compiled-modules",
    )

    def run(*argv):
        return timed(*argv, cwd=folder, env=env)

    # This fetches all that the timed runs need.
    run(*INVOKE, "fetch", f"--target={target}", "--to=mirror")
    remove_tree(folder / "mirror")
    inputs = run(*INVOKE, "setup-toolchain", f"--target={target}").output.split()
    original = next(file for file in inputs if "/tensorflow" in file)
    remove_ours(modules)
    (folder / "dist" / target).mkdir(parents=True)
    whole = run(*INVOKE, "install", "--into=env", f"--route={target}")
    (wheel,) = folder.glob("dist/*/*.whl")
    compiler = record_of(wheel)["retarget"]["compiler_cpu_seconds"]
    idle = statistics.median(run(*build).seconds for _ in range(9))
    repack = repacking_seconds(original, folder)
    remove_ours(modules)
    remove_tree(folder / "dist")
    peak = summed_peak_mib(*build, cwd=folder, env=env)

    converting, limit = (
        converting_seconds(whole.messages),
        ALLOWANCE * compiler / usable_cores() + repack,
    )
    print(
        f"{target}: converting {converting:.0f} s, limit {limit:.0f} s: the compiler took"
        f" {compiler:.0f} CPU-seconds on {usable_cores()} cores, and unpacking and zip"
        f" {repack:.0f} s; peak {peak:.0f} MiB; install {whole.seconds:.0f} s; idle {idle:.2f} s"
    )
    yield Target(f"{target}: the time to convert in s", converting, "at most", limit)
    yield Target(f"{target}: the peak in MiB", peak, "at most", LARGEST_MIB)
    yield Target(f"{target}: the time to install in s", whole.seconds, "under", LONGEST_INSTALL)
    yield Target(f"{target}: the time with nothing changed in s", idle, "under", LONGEST_IDLE)


def main():
    for target in TARGETS:
        with bench_folder() as folder:
            yield from measure(target, folder)
