"""Runs the benchmarks that are named, or all. It names each missed target, and then exits 1."""

import os
import sys

from tests.bench import audit, cold_setup, explain, idle, install, kernels, retarget
from tests.bench.targets import run_benchmarks

BENCHMARKS = {
    "setup": cold_setup,
    "idle": idle,
    "kernels": kernels,
    "retarget": retarget,
    "install": install,
    "audit": audit,
    "explain": explain,
}

# A user's Python keeps its bytecode, and does not compile every module at each start.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.stdout.reconfigure(line_buffering=True)
sys.exit(run_benchmarks({name: it.main for name, it in BENCHMARKS.items()}, sys.argv[1:]))
