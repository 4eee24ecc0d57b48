"""The tasks that check and install a wheel."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tfrevive.build.record import files_of
from tfrevive.catalog.plan import Plan
from tfrevive.cli.audit_text import audit_text
from tfrevive.cli.options import Options
from tfrevive.core.console import say, show, show_json
from tfrevive.core.elf import is_elf
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import scratch, write_json
from tfrevive.core.folders import Cache, user_path
from tfrevive.diagnose.failure import explained, faults_in
from tfrevive.machine.detect import this_machine
from tfrevive.toolchain.archives import unpack_archive
from tfrevive.verify import installation
from tfrevive.verify import smoke as checks
from tfrevive.verify.audit import audit as audit_of
from tfrevive.verify.contents import Contents
from tfrevive.verify.reading import read_contents
from tfrevive.verify.report import Check, all_clear, summary_json
from tfrevive.verify.runtime import libraries_for, python_for, requirements_for
from tfrevive.verify.subject import Subject, find_subject


def audit(options: Options) -> None:
    result = audit_of(subject_of(options))
    if options.json:
        show_json(result.to_json())
    else:
        show(audit_text(result))
    if not result.ok:
        raise SystemExit(1)


def smoke(options: Options) -> None:
    subject = subject_of(options)
    heading = f"{subject.contents.path}, for {subject.target.name}, with {python_for(subject)}"
    if options.dry:
        show(f"Would test {heading}")
        return
    say(f"Testing {heading}")
    folder = user_path("dist") / subject.target.name
    folder.mkdir(parents=True, exist_ok=True)
    log, summary = folder / "smoke.log", folder / "smoke.json"
    # An earlier run's summary must not outlive a run that fails before it has one.
    summary.unlink(missing_ok=True)
    log.write_bytes(b"")
    results = checks.smoke(subject, this_machine(), Cache.default(), options.sources, log)
    write_json(summary, summary_json(subject, results))
    if options.json:
        show_json(summary_json(subject, results))
    else:
        show("\n".join(map(str, results)))
    say(f"The summary is in {summary}, and the full log is {log}")
    _require(results, "The wheel failed", log)


def install(options: Options) -> None:
    if not options.into:
        raise BadInput("There is no folder to install into.", "Name a new one: --into ~/tensorflow")
    subject, folder = subject_of(options), user_path(options.into).resolve()
    for finding in audit_of(subject).findings:
        if finding.severity == "error":
            say(f"warning: {finding.cause} It is installed all the same.")
    if options.dry:
        parts = [python_for(subject), *libraries_for(subject), *requirements_for(subject)]
        show(f"Would install {subject.contents.path} in {folder} with {', '.join(map(str, parts))}")
        return
    done = installation.install(subject, folder, Cache.default(), options.sources, options.kernel)
    show("\n".join(map(str, done.checks)))
    if done.kernel:
        show(f"Jupyter now has the kernel {done.kernel.name}")
    show(f"Ready. To use it:  . {shlex.quote(str(done.activate))}")


def prove_built(options: Options, plan: Plan, result: Path) -> None:
    """The end of `build`: raise unless the result holds code for the card and accepts it."""
    if plan.target.system != "Linux":
        say("warning: only Linux binaries can be checked. Nothing shows that this uses the card.")
        return
    subject = Subject(options.catalog, plan.target, _contents(plan, result), options.runner)
    say(audit_text(audit_of(subject)))
    log = plan.layout.work / "logs/proof.log"
    log.unlink(missing_ok=True)
    results = checks.prove(subject, plan.machine, plan.layout.cache, options.sources, log)
    say("\n".join(map(str, results)))
    _require(results, f"It is kept apart, as {result}, because it failed", log)


def _contents(plan: Plan, result: Path) -> Contents:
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


def subject_of(options: Options) -> Subject:
    path = user_path(options.wheel) if options.wheel else None
    found = find_subject(
        options.catalog, path, options.target, options.set or (), user_path("dist")
    )
    if not options.runner:
        return found
    return replace(found, target=options.fitted(found.target), runner=options.runner)


def _require(results: Sequence[Check], headline: str, log: Path) -> None:
    if not all_clear(results):
        failed = [check for check in results if check.status == "failed"]
        # A check with a cure of its own has said more than the log can.
        unexplained = any(not check.cure or check.cure.startswith("See ") for check in failed)
        faults = faults_in(log) if unexplained else []
        cure = explained(faults) if faults else "Each failed check above has its cure."
        raise ReviveError(f"{headline}: {', '.join(check.name for check in failed)}.", cure)
