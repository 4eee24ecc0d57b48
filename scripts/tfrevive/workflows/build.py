"""The tasks that take a target through its steps.

Each imports what it alone uses, so that one with nothing to do need not wait for the rest.
"""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from tfrevive.core.console import say, say_step_times, show, size_text, with_program
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import user_path
from tfrevive.core.process import run_attached
from tfrevive.workflows.explain import explaining_failures
from tfrevive.workflows.options import Options
from tfrevive.workflows.plan import approved


def setup_toolchain(options: Options) -> None:
    if approved(options):
        show(options.target_route.set_up())


def configure(options: Options) -> None:
    plan = options.target_route.source_plan
    if approved(options):
        with _configured(options):
            show(f"Configured: {plan.layout.tree}")


def rehearse(options: Options) -> None:
    from tfrevive.bazel import rehearsal

    plan = options.target_route.source_plan
    if approved(options):
        with _configured(options) as state:
            seen = [*rehearsal.rehearse(plan, state), *rehearsal.downloaded_python(plan)]
        show("\n  ".join(["The rehearsal passed.", *seen]))


def build(options: Options) -> None:
    from tfrevive.package.record import read_record, size_of

    route = options.target_route
    if not approved(options):
        return
    with explaining_failures(route.target, route.context):
        result = route.build(user_path("dist"))
    # The build has just compared the result with its record.
    record = read_record(result)
    assert record
    say_step_times()
    show(f"{result}\n  {size_text(size_of(result))}, sha256 {record.sha256}")
    if route.plan.artifact == "wheel" and route.target.system == "Linux":
        say(with_program("Next, test it: `invoke smoke`"))
    elif route.plan.artifact in route.target.release.artifacts:
        say(f"To compile against it, the source's headers are in {route.plan.layout.tree}")


def test(options: Options) -> None:
    from tfrevive.bazel.launch import staying_awake
    from tfrevive.bazel.rehearsal import ensure_rehearsed
    from tfrevive.bazel.testing import run_tests, test_command

    for pattern in options.tests:
        if not pattern.removeprefix("-").startswith("//"):
            cure = "Write it as //tensorflow/core/..., or with a - in front to leave those out."
            raise BadInput(f"--tests '{pattern}' is not a Bazel pattern.", cure)
    plan = options.target_route.source_plan
    if not approved(options):
        show(f"\nCommand for the tests\n  {shlex.join(test_command(plan, options.tests))}")
        return
    with _configured(options) as state:
        ensure_rehearsed(plan, state)
        with staying_awake():
            run_tests(plan, options.tests)
    say_step_times()
    show("The tests passed.")


def shell(options: Options) -> None:
    from tfrevive.bazel.launch import bazel_environment
    from tfrevive.bazel.preparation import prepared

    plan = options.target_route.source_plan
    if not approved(options):
        return
    with prepared(plan, options.sources), bazel_environment(plan, plan.local_flags) as variables:
        command = shlex.join(["bazel", *plan.bazel_build()[len(plan.bazel) :]])
        say(f"This shell has only the build's environment. To compile, run:\n  {command}")
        terminal = {"TERM": os.environ.get("TERM", "dumb"), "PS1": f"({plan.target.name}) \\w\\$ "}
        environment = {**variables, **terminal}
        status = run_attached(["/bin/bash", "--norc"], env=environment, cwd=plan.layout.tree)
    raise SystemExit(status)


@contextmanager
def _configured(options: Options) -> Iterator[str]:
    """Holds the source tree, with the plan's flags in force. It gives the tree's state."""
    from tfrevive.bazel.bazelrc import check_effect
    from tfrevive.bazel.preparation import prepared

    plan = options.target_route.source_plan
    with explaining_failures(plan.target, options.context), prepared(plan, options.sources) as tree:
        check_effect(plan)
        yield tree.state
