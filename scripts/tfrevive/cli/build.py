"""The tasks that use the toolchain."""

import shlex
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from tfrevive.bazel.testing import test_command
from tfrevive.catalog.model import Target
from tfrevive.cli.options import Options
from tfrevive.cli.plan import accepted, accepted_plan
from tfrevive.core.console import say, say_step_times, show, size_text
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import user_path
from tfrevive.package.record import read_record, size_of
from tfrevive.workflows import build as workflows
from tfrevive.workflows.explain import explaining_failures

if TYPE_CHECKING:
    from tfrevive.doctor.practice import Practice

_NEXT = "Next, test it: `nox -s smoke`, or `tf-revive smoke`."


def setup_toolchain(options: Options) -> None:
    if options.retargets:
        # It loads the whole downloader, which a task with nothing to do should not wait for.
        from tfrevive.workflows import retarget

        if plan := accepted(options, options.retarget_plan()):
            inputs = retarget.setup_toolchain(plan, options.sources)
            show(f"These match their checksums:\n  {inputs.wheel}\n  {inputs.compiler}")
    elif made := accepted_plan(options):
        toolchain = workflows.setup_toolchain(made, options.sources)
        show("The toolchain is ready. These are the versions that the tools themselves give:")
        for key, version in toolchain.confirmed.items():
            show(f"  {key:<9} {version:<9} {made.layout.folder(key)}")


def configure(options: Options) -> None:
    if made := accepted_plan(options):
        workflows.configure(made, options.sources)
        show(f"Configured: {made.layout.tree}")


def rehearse(options: Options) -> None:
    if made := accepted_plan(options):
        with _explaining(options, made.target):
            seen = workflows.rehearse(made, options.sources)
        show("\n  ".join(["The rehearsal passed.", *seen]))


def build(options: Options) -> None:
    if not (result := built(options, user_path("dist"))):
        return
    _show_result(result)
    target, artifact = options.resolve(), (options.artifact or "wheel").strip()
    if artifact == "wheel" and target.system == "Linux":
        say(_NEXT)
    elif artifact in target.release.artifacts:
        say(f"To compile against it, the source's headers are in {options.plan().layout.tree}")


def built(options: Options, dist: Path) -> Path | None:
    """The result, or None after showing the plan for --dry."""
    catalog, sources = options.catalog, options.sources
    if options.retargets:
        from tfrevive.workflows import retarget

        plan = accepted(options, options.retarget_plan())
        return retarget.build(catalog, plan, sources, dist, options.run_profile) if plan else None
    if not (made := accepted_plan(options)):
        return None
    with _explaining(options, made.target):
        return workflows.build(catalog, made, sources, dist, options.run_profile)


def _explaining(options: Options, target: Target) -> AbstractContextManager[None]:
    def practice() -> "Practice":
        # Only a failure should pay for loading the routes.
        from tfrevive.cli.doctor import practice_of

        return practice_of(options)

    return explaining_failures(target, practice)


def _show_result(result: Path) -> None:
    """The build has just compared the result with its record."""
    record = read_record(result)
    assert record
    say_step_times()
    show(f"{result}\n  {size_text(size_of(result))}, sha256 {record.sha256}")


def test(options: Options) -> None:
    patterns = options.tests or ()
    for pattern in patterns:
        if not pattern.removeprefix("-").startswith("//"):
            cure = "Write it as //tensorflow/core/..., or with a - in front to leave those out."
            raise BadInput(f"--tests '{pattern}' is not a Bazel pattern.", cure)
    if made := accepted_plan(options):
        with _explaining(options, made.target):
            workflows.test(made, options.sources, patterns)
        say_step_times()
        show("The tests passed.")
    else:
        show(f"\nCommand for the tests\n  {shlex.join(test_command(options.plan(), patterns))}")


def shell(options: Options) -> None:
    if made := accepted_plan(options):
        raise SystemExit(workflows.shell(made, options.sources))
