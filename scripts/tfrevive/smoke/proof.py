"""The last step of a build: shows that its result holds code for the card, and accepts it."""

from pathlib import Path

from tfrevive.catalog.model import Catalog
from tfrevive.core.console import say
from tfrevive.core.elf import is_elf
from tfrevive.core.scratch import scratch
from tfrevive.machine.profile import Profile
from tfrevive.plan.plan import Plan
from tfrevive.plan.retarget_plan import RetargetPlan
from tfrevive.smoke.report import require_clear
from tfrevive.smoke.suite import prove
from tfrevive.toolchain.archives import unpack_archive
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.audit import audit
from tfrevive.wheel.audit_text import audit_text
from tfrevive.wheel.contents import Contents
from tfrevive.wheel.reading import read_contents
from tfrevive.wheel.record import files_of
from tfrevive.wheel.subject import Subject


def prove_result(
    catalog: Catalog,
    plan: Plan | RetargetPlan,
    result: Path,
    sources: Sources,
    runner: Profile | None,
) -> None:
    if plan.target.system != "Linux":
        say("warning: only Linux binaries can be checked. Nothing shows that this uses the card.")
        return
    subject = Subject(catalog, plan.target, _contents(plan, result), runner)
    say(audit_text(audit(subject)))
    log = plan.layout.work / "logs/proof.log"
    log.unlink(missing_ok=True)
    checks = prove(subject, plan.machine, plan.layout.cache, sources, log)
    say("\n".join(map(str, checks)))
    require_clear(checks, f"It is kept apart, as {result}, because it failed", log)


def _contents(plan: Plan | RetargetPlan, result: Path) -> Contents:
    if plan.artifact == "wheel":
        return read_contents(result)
    if result.is_dir():
        programs = (file for file in files_of(result) if is_elf(file))
        binaries = [binary for file in programs for binary in read_contents(file).binaries]
        return Contents(result, binaries, whole=False)
    with scratch(plan.layout.work / "packaging") as folder:
        unpack_archive(result, folder / "content", folder / "scratch")
        libraries = (path for path in folder.rglob("*.so*") if not path.is_symlink())
        return Contents(result, [b for path in libraries for b in read_contents(path).binaries])
