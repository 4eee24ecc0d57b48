"""Times `invoke audit` against unzip plus cuobjdump, side by side."""

import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench.targets import Target
from tests.bench.timing import timed
from tests.integration.inspecting import cuobjdump_counts
from tests.integration.parts import cuobjdump, official_wheel
from tests.support.command import INVOKE

RUNS = 5
LARGEST_RATIO, LARGEST_MIB = 0.5, 150


def ours(wheel):
    """Seconds, counts and peak MiB. It may not write a byte to any file."""
    done = timed(
        "prlimit",
        "--fsize=0",
        *INVOKE,
        "audit",
        "--json",
        "--target=cc30",
        f"--wheel={wheel}",
        expect=1,
    )
    report = json.loads(done.output)
    return done.seconds, {kind: report[kind] for kind in ("cubin", "ptx")}, done.peak_mib


def theirs(wheel):
    """cuobjdump is spared the small libraries, which hold no GPU code in these wheels."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        subprocess.run(["unzip", "-q", wheel, "*.so*", "-d", folder], check=True)
        counts = cuobjdump_counts(*Path(folder).rglob("_pywrap_tensorflow_internal.so"))
        return time.perf_counter() - started, counts


def main():
    cuobjdump()
    for version in ("2.3.2", "2.1.3"):
        wheel = official_wheel(version)
        rounds = [(ours(wheel), theirs(wheel)) for _ in range(RUNS)]
        audit = statistics.median(a[0] for a, _ in rounds)
        baseline = statistics.median(b[0] for _, b in rounds)
        memory = max(a[2] for a, _ in rounds)
        exact = all(a[1] == b[1] for a, b in rounds)
        print(
            f"{version}: audit {audit:.2f} s, unzip + cuobjdump {baseline:.2f} s,"
            f" ratio {audit / baseline:.2f}, peak {memory:.0f} MiB, same counts: {exact}"
        )
        yield Target(f"{version}: agreement with cuobjdump", exact, "equal to", True)
        yield Target(f"{version}: the peak in MiB", memory, "under", LARGEST_MIB)
        if version == "2.3.2":
            yield Target(f"{version}: the ratio", audit / baseline, "at most", LARGEST_RATIO)
