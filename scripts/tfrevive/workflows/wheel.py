"""The tasks that check a wheel."""

from pathlib import Path

from tfrevive.core.files import holding
from tfrevive.core.folders import Cache
from tfrevive.core.process import require_unix
from tfrevive.machine.detect import this_machine
from tfrevive.package.audit import Audit
from tfrevive.package.audit import audit as judge
from tfrevive.package.distribution import Distribution
from tfrevive.smoke import suite
from tfrevive.smoke.report import Check, finish_log, start_log, write_summary
from tfrevive.toolchain.sources import Sources


def audit(distribution: Distribution) -> Audit:
    return judge(distribution)


def smoke(
    distribution: Distribution, cache: Cache, sources: Sources, log: Path, summary: Path
) -> list[Check]:
    require_unix()
    log.parent.mkdir(parents=True, exist_ok=True)
    with holding(log.parent):
        start_log(log, summary)
        try:
            checks = suite.smoke(distribution, this_machine(), cache, sources, log)
        finally:
            finish_log(log, distribution)
        write_summary(summary, distribution, checks)
    return checks
