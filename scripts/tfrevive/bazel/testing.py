"""Runs the tree's own Bazel tests."""

from collections.abc import Sequence

from tfrevive.bazel.launch import new_log, run_to_the_end
from tfrevive.core.console import step
from tfrevive.plan.backends import BACKENDS
from tfrevive.plan.source_plan import SourcePlan

# What upstream leaves out of every run outside Google.
_ALWAYS_SKIPPED = ("no_oss", "oss_serial", "benchmark-test")
# For short, moderate, long and eternal tests. Bazel's own are 60, 300, 900 and 3600.
_TIMEOUTS = "600,1800,3600,14400"
MOST_ON_A_CPU = 2


def test_command(plan: SourcePlan, patterns: Sequence[str]) -> list[str]:
    target = plan.target
    tags = (*BACKENDS[target.backend].skip_tags, *_ALWAYS_SKIPPED, *target.release.skip_tags)
    libraries = ":".join(map(str, plan.layout.library_folders))
    flags = [
        f"--test_tag_filters={','.join(f'-{tag}' for tag in tags)}",
        f"--test_timeout={_TIMEOUTS}",
        # Each TensorFlow takes all of a card's memory.
        f"--local_test_jobs={min(plan.jobs, MOST_ON_A_CPU) if target.backend == 'cpu' else 1}",
        "--build_tests_only",
        "--test_output=errors",
        "--keep_going",
        *([f"--test_env=LD_LIBRARY_PATH={libraries}"] if libraries else []),
    ]
    # The user's flags come last, so that they can change any of these.
    rest = [*plan.user_args, "--", *(patterns or target.release.tests)]
    return [*plan.bazel, "test", *plan.local_args, *flags, *rest]


def run_tests(plan: SourcePlan, patterns: Sequence[str]) -> None:
    log = new_log(plan, "test")
    with step("Building and running the tests"):
        run_to_the_end(plan, lambda current: test_command(current, patterns), log, "Testing")
