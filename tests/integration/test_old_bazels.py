"""Every flag that a target writes, put to a real Bazel of that target's age."""

import os
from pathlib import Path

import pytest

from tests.integration import parts
from tests.integration.inspecting import cuobjdump_counts, demo_library, record_of
from tests.support.needs import long, program
from tests.support.plans import BY_BAZEL, plan_for
from tfrevive.bazel.testing import test_command as command_for_tests
from tfrevive.core.process import run
from tfrevive.plan.bazel_flags import SHORT_RUN, Sharing, at_least
from tfrevive.plan.own_tools import bazel_version

# The nearest that a registry has. Bazel 0.4.5, for macos-cc30, is in none.
NEAREST = {
    "cc30": "3.5.1",
    "cc30-tf2.1": "0.27.0",
    "cc30-tf1.15": "0.26.1",
    "cc30-tf2.4": "3.5.1",
    "cc35": "6.5.0",
    "cpu-noavx": "6.5.0",
    "sycl": "0.17.2",
}
FOR_RELEASES = {
    "cc30 tensorflow=1.13": "0.21.0",
    "cc30 tensorflow=1.14": "0.24.1",
    "cc30 tensorflow=2.0": "0.26.1",
    "cc30 tensorflow=2.2": "2.0.0",
}
ENTER = 'for d in proc dev tmp; do mkdir -p "$0/$d"; mount --rbind /$d "$0/$d"; done; '
ENTER += 'exec chroot "$0" /bin/sh -c \'cd "$0" && exec "$@"\' "$PWD" "$@"'


def bazel_of(version, plan):
    """The command that runs it."""
    if version == "3.5.1":
        jdk = "--server_javabase=/usr/lib/jvm/java-11-openjdk-amd64"
        enter = [program("unshare"), "--mount", "sh", "-ec", ENTER, parts.debian_11_with_bazel()]
        # Debian ships it unpacked, and says so in the system's rc file, which we do not read.
        unpacked = ["--install_base=/usr/share/bazel", "--trust_install_base"]
        return [*enter, "/usr/bin/bazel-3", jdk, *unpacked]
    return [plan.bazel[0] if version == "6.5.0" else parts.release_bazel(version)]


def test_every_target_is_covered():
    assert set(BY_BAZEL) - set(NEAREST) == {"macos-cc30", "demo"}


@pytest.mark.parametrize("version", parts.BAZELS)
def test_a_release_binary_tells_its_version_without_being_run(version):
    assert bazel_version(parts.release_bazel(version)) == version


@pytest.mark.parametrize(
    ("name", "version"), [*NEAREST.items(), *(long(*it) for it in FOR_RELEASES.items())]
)
def test_bazel_of_its_own_age_accepts_every_flag(demo, no_network, tmp_path, name, version):
    layout = plan_for(*name.split()).layout
    sharing = Sharing(
        offline=True,
        disk_cache=tmp_path / "disk",
        remote_cache="http://127.0.0.1:1" if at_least(layout, "0.26") else None,
        remote_executor="grpc://127.0.0.1:1" if at_least(layout, "0.27") else None,
    )
    plan = plan_for(*name.split(), sharing=sharing)
    (tmp_path / "WORKSPACE").touch()
    startup = [*bazel_of(version, plan), *plan.bazel[1:], SHORT_RUN]
    if version != "6.5.0":
        startup += [f"--output_user_root={tmp_path}/root"]
    startup += [f"--output_base={tmp_path}/output"]
    for_tests = command_for_tests(plan, [])[len(plan.bazel) + 1 :]
    flags = [*plan.flags, "--nobuild", "--symlink_prefix=/", *for_tests[: for_tests.index("--")]]

    def judge(*words):
        argv = [*no_network, *startup, "canonicalize-flags", "--for_command=test", "--", *words]
        return run(argv, env={**plan.environment, "PATH": os.environ["PATH"]}, cwd=tmp_path)

    accepted = judge(*flags).check("Bazel", "").output
    assert "--test_timeout=" in accepted
    assert "--no_such_flag" in judge("--no_such_flag").output.partition("ERROR")[2]


def test_the_bundled_tree_builds_with_bazel_0_26(demo, invoke, stand_in_pins, patch, tmp_path):
    older = patch(".bazelrc", "build --enable_platform_specific_config", "build --config=linux")
    flags = ["--target=demo", f"--toolchains={stand_in_pins}", "--set=bazel=0.26", older]
    invoke("setup-toolchain", *flags, cwd=tmp_path)
    wheel = Path(invoke("build", *flags, cwd=tmp_path).stdout.splitlines()[0])
    assert record_of(wheel)["confirmed"]["bazel"] == "0.26.1"
    assert ".bazelrc" in record_of(wheel)["changed_files"]
    assert cuobjdump_counts(demo_library(wheel, tmp_path))["cubin"] == {"50": 1}
