"""The tasks that check a wheel."""

from pathlib import Path

from tfrevive.core.files import holding
from tfrevive.core.folders import Cache
from tfrevive.core.process import require_unix
from tfrevive.machine.detect import this_machine
from tfrevive.smoke import suite
from tfrevive.smoke.report import Check, finish_log, start_log, write_summary
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.audit import Audit
from tfrevive.wheel.audit import audit as judge
from tfrevive.wheel.subject import Subject


def audit(subject: Subject) -> Audit:
    return judge(subject)


def smoke(
    subject: Subject, cache: Cache, sources: Sources, log: Path, summary: Path
) -> list[Check]:
    require_unix()
    log.parent.mkdir(parents=True, exist_ok=True)
    with holding(log.parent):
        start_log(log, summary)
        try:
            checks = suite.smoke(subject, this_machine(), cache, sources, log)
        finally:
            finish_log(log, subject)
        write_summary(summary, subject, checks)
    return checks
