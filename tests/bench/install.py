"""Times `install` against micromamba and pip by hand, for the same packages, all downloaded."""

import os
import statistics
import subprocess

from tests.bench.targets import Target
from tests.bench.timing import NO_NETWORK, bench_folder, timed
from tests.support.command import INVOKE
from tests.support.machines import profile
from tests.support.needs import program
from tests.support.plans import ready_distribution
from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import Conda
from tfrevive.core.files import remove_tree
from tfrevive.core.folders import Cache
from tfrevive.runtime.packages import locked_arguments, locked_packages
from tfrevive.toolchain.sources import Sources

RUNS, IDLE_RUNS, IDLE_LIMIT = 3, 9, 2.0
# Both have AVX. A profile without it would add a check under qemu, which its owner never waits for.
CARDS = {"official-2.14": "GeForce GTX 780", "conda-forge-2.14": "GeForce GTX 1060"}
# With a list of files, micromamba has nothing to solve, and pip has nothing to choose.
BY_HAND = """
micromamba create --yes --quiet --offline --no-rc -r mamba -p "$PWD/env" --file ../conda.txt
env/bin/python -m pip install --quiet --no-index --no-deps -r ../wheels.txt
"""


def list_packages(route, folder):
    """Writes the baseline's two lists, from the locks that `install` goes by."""
    ready = load_catalog().ready[route]
    downloads, tools = Cache.default().downloads, [ready.python, *ready.libraries]
    conda = [pin for tool in tools if isinstance(tool.source, Conda) for pin in tool.pins]
    addresses = (f"file://{downloads / pin.file}\n" for pin in conda)
    (folder / "conda.txt").write_text("".join(["@EXPLICIT\n", *addresses]))
    pinned = [downloads / pin.file for pin in ready.pins if pin.file.endswith(".whl")]
    distribution = ready_distribution(route, "sandybridge")
    locked = locked_arguments(locked_packages(distribution, Sources()), folder)
    python = folder / "first/venv/bin/python"
    timed(python, "-m", "pip", "download", "--dest", folder / "wheels", *locked)
    wheels = [*pinned, *(folder / "wheels").iterdir()]
    (folder / "wheels.txt").write_text("".join(f"{wheel}\n" for wheel in wheels))
    return len(conda), len(wheels)


def compare(route, folder):
    ours = [*INVOKE, "install", f"--profile={profile(folder, CARDS[route])}"]
    ours.append(f"--route={route}")
    timed(*ours, "--into=first", cwd=folder)
    counts = list_packages(route, folder)
    again = [timed(*ours, "--into=first", cwd=folder).seconds for _ in range(IDLE_RUNS)]
    remove_tree(folder / "first")
    env = {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder / "wheels")}

    def fresh(*argv):
        (empty := folder / "empty").mkdir()
        subprocess.run(["sync"], check=True)
        done = timed(*NO_NETWORK, *argv, cwd=empty, env={**env, "HOME": str(empty)})
        remove_tree(empty)
        return done.seconds

    rounds = [(fresh(*ours, "--into=env"), fresh("bash", "-ec", BY_HAND)) for _ in range(RUNS)]
    mine, theirs = map(statistics.median, zip(*rounds, strict=True))
    idle = statistics.median(again)
    print(
        f"install of {route}, {counts[0]} conda packages and {counts[1]} wheels: {mine:.1f} s,"
        f" by hand {theirs:.1f} s, ratio {mine / theirs:.2f}; a second run {idle:.2f} s"
    )
    yield Target(f"{route}: the time in s", mine, "at most", theirs)
    yield Target(f"{route}: a second run's time in s", idle, "under", IDLE_LIMIT)


def main():
    program("micromamba")
    for route in CARDS:
        with bench_folder() as folder:
            yield from compare(route, folder)
