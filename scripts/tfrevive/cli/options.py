"""The options that tasks share, and the Plan that they describe."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import Catalog, Target, method_of
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import user_path
from tfrevive.machine.profile import Profile
from tfrevive.machine.profile_file import read_profile
from tfrevive.plan.bazel_flags import Sharing
from tfrevive.plan.profile_rules import fitted
from tfrevive.plan.resolve import DEFAULT_TARGET, resolve_target
from tfrevive.plan.retarget_plan import RetargetPlan
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows import plan as workflows

MOST_JOBS = 2500


@dataclass(frozen=True, kw_only=True)
class Options:
    """Flags as typed. Invoke cannot convert them without a traceback, so that is done here."""

    target: str | None = None
    profile: str | None = None
    toolchains: str | None = None
    set: Sequence[str] | None = None
    force: bool = False
    mirror: str | None = None
    offline: bool = False
    jobs: str | None = None
    bazel_arg: Sequence[str] | None = None
    disk_cache: str | None = None
    remote_cache: str | None = None
    remote_executor: str | None = None
    artifact: str | None = None
    tests: Sequence[str] | None = None
    wheel: str | None = None
    into: str | None = None
    kernel: bool = False
    gpu: str | None = None
    cpu: str | None = None
    route: str | None = None
    with_: Sequence[str] | None = None
    to: str | None = None
    log: str | None = None
    downloads: bool = False
    yes: bool = False
    json: bool = False
    dry: bool = False

    @cached_property
    def catalog(self) -> Catalog:
        return load_catalog(user_path(self.toolchains) if self.toolchains else None)

    @cached_property
    def sources(self) -> Sources:
        return Sources.parse(self.mirror, self.offline)

    @cached_property
    def run_profile(self) -> Profile | None:
        return None if self.profile is None else read_profile(user_path(self.profile))

    @property
    def wheel_is_remote(self) -> bool:
        """A file of that very name counts first."""
        text = self.wheel or ""
        return bool(re.search(r"(?i)==|^\s*https?://", text)) and not os.path.exists(text)

    @property
    def target_name(self) -> str:
        return DEFAULT_TARGET if self.target is None else self.target

    @property
    def retargets(self) -> bool:
        return method_of(self.catalog.targets.get(self.target_name, {})) == "retarget"

    def resolve(self) -> Target:
        return self.fitted(resolve_target(self.catalog, self.target_name, self.set or ()))

    def fitted(self, target: Target) -> Target:
        return fitted(self.catalog, target, self.run_profile, self.set or ())

    def plan(self) -> SourcePlan:
        return workflows.plan(
            self.catalog,
            self.resolve(),
            self.run_profile,
            jobs=self._jobs(),
            bazel_args=self._bazel_args(),
            mirror=self.sources.folder,
            sharing=self._sharing(),
            artifact="wheel" if self.artifact is None else self.artifact.strip(),
            force=self.force,
        )

    def retarget_plan(self) -> RetargetPlan:
        for_bazel = {
            "--bazel-arg": self.bazel_arg,
            "--disk-cache": self.disk_cache,
            "--remote-cache": self.remote_cache,
            "--remote-executor": self.remote_executor,
            "--artifact": self.artifact and self.artifact.strip() != "wheel",
        }
        if flag := next((name for name, given in for_bazel.items() if given), None):
            cause = (
                f"{flag} means nothing to {self.target_name}, which makes a wheel with no Bazel."
            )
            raise BadInput(cause, f"Leave it out, or use --target={DEFAULT_TARGET}.")
        return workflows.retarget_plan(
            self.catalog, self.resolve(), self.run_profile, jobs=self._jobs(), force=self.force
        )

    def _sharing(self) -> Sharing:
        folder = user_path(self.disk_cache) if self.disk_cache else None
        return Sharing(
            disk_cache="none" if self.disk_cache == "none" else folder,
            remote_cache=_address("--remote-cache", self.remote_cache, "http https grpc grpcs"),
            remote_executor=_address("--remote-executor", self.remote_executor, "grpc grpcs"),
            offline=self.offline,
        )

    def _jobs(self) -> int | None:
        if self.jobs is None:
            return None
        if self.jobs.isdecimal() and len(self.jobs) < 9 and 1 <= int(self.jobs) <= MOST_JOBS:
            return int(self.jobs)
        raise BadInput(f"--jobs is '{self.jobs}'.", f"Give a whole number from 1 to {MOST_JOBS}.")

    def _bazel_args(self) -> Sequence[str]:
        for argument in self.bazel_arg or ():
            if not argument.startswith("--") or argument == "--":
                cure = "Give each as one long flag with its value: --bazel-arg=--copt=-O3"
                raise BadInput(f"--bazel-arg '{argument}' is not a Bazel flag.", cure)
        return self.bazel_arg or ()


def _address(flag: str, text: str | None, schemes: str) -> str | None:
    pattern = rf"({schemes.replace(' ', '|')})://([^/@\s]+@)?[\w.\[\]:-]+(/[^@\s]*)?"
    if text is None or re.fullmatch(pattern, text.strip()):
        return text and text.strip()
    # It is not repeated, since it can hold a password.
    raise BadInput(
        f"{flag} is not an address that Bazel can use.",
        f"Write SCHEME://HOST:PORT, with one of: {schemes}. In a password, write / as %2F,"
        " @ as %40 and a space as %20.",
    )
