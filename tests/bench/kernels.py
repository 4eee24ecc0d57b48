"""Compiles TensorFlow's own GPU kernels: with our flags, from the disk cache, and as by default."""

from tests.bench.targets import Target
from tests.bench.timing import NO_NETWORK, bench_folder, timed
from tests.integration.kernels import KERNELS, add_kernels
from tests.integration.pins import serving_pins
from tests.support.command import INVOKE
from tests.support.plans import plan_for
from tfrevive.core.files import remove_tree
from tfrevive.machine.detect import this_machine
from tfrevive.plan.bazel_flags import Sharing

LARGEST_FLAGS_RATIO, LARGEST_REBUILD_RATIO = 0.66, 0.25
CONFIGURES_DEFAULT = "capabilities=3.5,7.0"


def builder(folder, pins, *settings):
    """Returns a function that builds the kernels, optionally after losing the output base."""
    flags = ["--target=cc35", f"--toolchains={pins}", *(f"--set={text}" for text in settings)]
    timed(*INVOKE, "setup-toolchain", *flags)
    timed(*NO_NETWORK, *INVOKE, "rehearse", *flags)
    sharing = Sharing(disk_cache=folder / "disk")
    plan = plan_for("cc35", *settings, toolchains=pins, machine=this_machine(), sharing=sharing)
    workspace, startup = add_kernels(plan, KERNELS)
    argv = plan.bazel_command("build", "//kernels:kernels.so", startup=startup)

    def build(lose_output):
        if lose_output:
            remove_tree(plan.layout.work / "rehearsal-output")
        return timed(*NO_NETWORK, *argv, cwd=workspace, env=plan.environment)

    return build


def main():
    with bench_folder() as folder, serving_pins(folder) as pins:
        build = builder(folder, pins)
        cold, again = build(lose_output=True), build(lose_output=True)
        default = builder(folder, pins, CONFIGURES_DEFAULT)(lose_output=True)
    assert "disk cache hit" in again.messages
    rebuild = again.seconds / cold.seconds
    print(f"kernels: cold {cold.seconds:.0f} s, rebuilt {again.seconds:.0f} s, ratio {rebuild:.2f}")
    # The rebuild does all that a cold build does except compile.
    ours, theirs = (done.cpu_seconds - again.cpu_seconds for done in (cold, default))
    print(
        f"kernels: {ours:.0f} s of CPU to compile with our flags, {theirs:.0f} s with"
        f" {CONFIGURES_DEFAULT}, ratio {ours / theirs:.2f}"
    )
    yield Target("the rebuild's ratio", rebuild, "at most", LARGEST_REBUILD_RATIO)
    yield Target(
        "the ratio of CPU time to the default's", ours / theirs, "under", LARGEST_FLAGS_RATIO
    )
