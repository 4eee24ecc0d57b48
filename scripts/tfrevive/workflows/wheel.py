"""The tasks that check and install a wheel."""

from dataclasses import dataclass
from pathlib import Path

from tfrevive.core.folders import Cache
from tfrevive.machine.detect import this_machine
from tfrevive.plan.layout import library_folder
from tfrevive.runtime.activation import register_kernel, write_activate
from tfrevive.runtime.environment import fill
from tfrevive.runtime.installation import drafting, put_in_place
from tfrevive.runtime.needs import libraries_for, python_for
from tfrevive.smoke import suite
from tfrevive.smoke.report import Check, start_log, write_summary
from tfrevive.smoke.trial import try_environment
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.audit import Audit
from tfrevive.wheel.audit import audit as judge
from tfrevive.wheel.subject import Subject


@dataclass(frozen=True)
class Installed:
    checks: list[Check]
    activate: Path
    kernel: Path | None


def audit(subject: Subject) -> Audit:
    return judge(subject)


def smoke(
    subject: Subject, cache: Cache, sources: Sources, log: Path, summary: Path
) -> list[Check]:
    start_log(log, summary)
    checks = suite.smoke(subject, this_machine(), cache, sources, log)
    write_summary(summary, subject, checks)
    return checks


def install(
    subject: Subject, into: Path, cache: Cache, sources: Sources, kernel: bool
) -> Installed:
    libraries, python = libraries_for(subject), python_for(subject)
    with drafting(subject, into, cache) as draft:
        tools = draft.environment.tools
        provide([python, *libraries], cache, sources, into=tools)
        fill(draft.environment, cache, sources, ["ipykernel"] if kernel else [])
        path = ":".join(str(library_folder(tool, tools)) for tool in libraries)
        checks = try_environment(draft.environment, path)
        environment = put_in_place(draft)
        activate = write_activate(environment, path)
        return Installed(checks, activate, register_kernel(environment, path) if kernel else None)
