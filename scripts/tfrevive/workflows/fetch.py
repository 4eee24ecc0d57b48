"""The task that fills a mirror."""

import shlex
from pathlib import Path

from tfrevive.core.cache import in_use
from tfrevive.core.console import say, show, size_text
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache, user_path
from tfrevive.mirror import save
from tfrevive.mirror.packages import REQUIREMENTS, glibc_for
from tfrevive.package.distribution import Distribution
from tfrevive.package.libraries import libraries_for
from tfrevive.runtime.environment import gpu_requirements_for, python_for, requirements_for
from tfrevive.runtime.packages import locked_packages
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows.options import Options
from tfrevive.workflows.plan import approved
from tfrevive.workflows.wheel import distribution_of


def fetch(options: Options) -> None:
    if not options.to:
        raise BadInput("There is no folder to save into.", "Name one: --to ~/tf-mirror")
    mirror = user_path(options.to)
    if options.wheel:
        for_build = {
            "--artifact": options.artifact,
            "--bazel-arg": options.bazel_arg,
            "--force": options.force,
        }
        for flag in filter(for_build.get, for_build):
            raise BadInput(f"{flag} is for a build, and --wheel names a wheel.", "Leave one out.")
        distribution = distribution_of(options, lambda: options.run_profile)
        if options.dry:
            show(f"Would save what {distribution.contents.path} needs in {mirror}")
            return
        _fetch_for_wheel(distribution, Cache.default(), options.sources, mirror)
    elif approved(options):
        options.target_route.fetch(mirror)
    else:
        return
    size = sum(file.stat().st_size for file in mirror.iterdir() if file.is_file())
    show(f"{mirror} holds {size_text(size)}.")
    say(f"To use it, add: {shlex.join(['--mirror', str(mirror), '--offline'])}")
    start = ["pip", "install", "--no-index", "--find-links", str(mirror), "-r"]
    say(f"To install tf-revive from it: {shlex.join([*start, str(mirror / REQUIREMENTS)])}")


def _fetch_for_wheel(
    distribution: Distribution, cache: Cache, sources: Sources, mirror: Path
) -> None:
    """Everything for `smoke` and `install` on one wheel."""
    save.open_mirror(mirror)
    python, gcc = python_for(distribution), distribution.target.tools["host-gcc"]
    wanted = [
        str(distribution.contents.path),
        *requirements_for(distribution),
        *gpu_requirements_for(distribution),
    ]
    glibc = glibc_for(distribution.run_profile, [distribution.contents.path.name])
    with in_use(cache):
        save.save_tools([python, gcc, *libraries_for(distribution)], cache, sources, mirror)
        pins = locked_packages(distribution, sources)
        save.save_packages(python, wanted, cache, sources, mirror, glibc, pins)
        save.save_tf_revive(cache, sources, mirror, glibc)
