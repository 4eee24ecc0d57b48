"""The tasks that use the toolchain."""

import os
import shlex
from functools import partial

from tfrevive.build import pipeline
from tfrevive.build.bazel import ready_bazel
from tfrevive.build.record import digest_of, size_of
from tfrevive.build.testing import test_command
from tfrevive.cli.checking import prove_built
from tfrevive.cli.options import Options
from tfrevive.cli.planning import accepted_plan
from tfrevive.core.console import say, say_step_times, show, size_text
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import user_path
from tfrevive.core.runner import run_attached
from tfrevive.toolchain.setup import toolchain_for


def setup_toolchain(options: Options) -> None:
    if made := accepted_plan(options):
        with toolchain_for(made, options.sources) as toolchain:
            show("The toolchain is ready. These are the versions that the tools themselves give:")
            for key, version in toolchain.confirmed.items():
                show(f"  {key:<9} {version:<9} {made.layout.folder(key)}")


def configure(options: Options) -> None:
    if made := accepted_plan(options):
        pipeline.configure(made, options.sources)
        show(f"Configured: {made.layout.tree}")


def rehearse(options: Options) -> None:
    if made := accepted_plan(options):
        show("\n  ".join(["The rehearsal passed.", *pipeline.rehearse(made, options.sources)]))


def build(options: Options) -> None:
    if made := accepted_plan(options):
        prove = partial(prove_built, options, made)
        result = pipeline.build(made, options.sources, user_path("dist"), prove)
        say_step_times()
        show(f"{result}\n  {size_text(size_of(result))}, sha256 {digest_of(result)}")
        if made.artifact == "wheel" and made.target.system == "Linux":
            say("Next, test it: `nox -s smoke`, or `tf-revive smoke`.")
        elif made.artifact in made.target.release.artifacts:
            say(f"To compile against it, the source's headers are in {made.layout.tree}")


def test(options: Options) -> None:
    patterns = options.tests or ()
    for pattern in patterns:
        if not pattern.removeprefix("-").startswith("//"):
            cure = "Write it as //tensorflow/core/..., or with a - in front to leave those out."
            raise BadInput(f"--tests '{pattern}' is not a Bazel pattern.", cure)
    if made := accepted_plan(options):
        pipeline.test(made, options.sources, patterns)
        say_step_times()
        show("The tests passed.")
    else:
        show(f"\nCommand for the tests\n  {shlex.join(test_command(options.plan(), patterns))}")


def shell(options: Options) -> None:
    if made := accepted_plan(options):
        with pipeline.prepared(made, options.sources):
            command = shlex.join(["bazel", *made.bazel_build()[len(made.bazel) :]])
            say(f"This shell has only the build's environment. To compile, run:\n  {command}")
            terminal = {
                "TERM": os.environ.get("TERM", "dumb"),
                "PS1": f"({made.target.name}) \\w\\$ ",
            }
            environment = {**ready_bazel(made), **terminal}
            code = run_attached(["/bin/bash", "--norc"], env=environment, cwd=made.layout.tree)
        raise SystemExit(code)
