"""The task that fills a mirror."""

import shlex

from tfrevive.cli.options import Options
from tfrevive.cli.plan import accepted, accepted_plan
from tfrevive.cli.wheel import distribution_of
from tfrevive.core.console import say, show, size_text
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache, user_path
from tfrevive.mirror.packages import REQUIREMENTS
from tfrevive.workflows import fetch as workflows
from tfrevive.workflows import retarget


def fetch(options: Options) -> None:
    if not options.to:
        raise BadInput("There is no folder to save into.", "Name one: --to ~/tf-mirror")
    mirror = user_path(options.to)
    if options.wheel:
        for_build = {"--artifact": options.artifact, "--bazel-arg": options.bazel_arg}
        for flag in (name for name, it in {**for_build, "--force": options.force}.items() if it):
            raise BadInput(f"{flag} is for a build, and --wheel names a wheel.", "Leave one out.")
        distribution = distribution_of(options, lambda: options.run_profile)
        if options.dry:
            show(f"Would save what {distribution.contents.path} needs in {mirror}")
            return
        workflows.fetch_for_wheel(distribution, Cache.default(), options.sources, mirror)
    elif options.retargets:
        if not (plan := accepted(options, options.retarget_plan())):
            return
        retarget.fetch(options.catalog, plan, options.sources, mirror, options.run_profile)
    elif made := accepted_plan(options):
        workflows.fetch(options.catalog, made, options.sources, mirror, options.run_profile)
    else:
        return
    size = sum(file.stat().st_size for file in mirror.iterdir() if file.is_file())
    show(f"{mirror} holds {size_text(size)}.")
    say(f"To use it, add: {shlex.join(['--mirror', str(mirror), '--offline'])}")
    start = ["pip", "install", "--no-index", "--find-links", str(mirror), "-r"]
    say(f"To install tf-revive from it: {shlex.join([*start, str(mirror / REQUIREMENTS)])}")
