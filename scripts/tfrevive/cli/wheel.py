"""The tasks that check and install a wheel."""

import shlex
from dataclasses import replace

from tfrevive.cli.options import Options
from tfrevive.core.console import say, show, show_json
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import Cache, user_path
from tfrevive.runtime.needs import libraries_for, python_for, requirements_for
from tfrevive.smoke.report import require_clear, summary_json
from tfrevive.wheel.audit_text import audit_text
from tfrevive.wheel.subject import Subject, find_subject
from tfrevive.workflows import wheel as workflows


def audit(options: Options) -> None:
    result = workflows.audit(subject_of(options))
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
    log = user_path("dist") / subject.target.name / "smoke.log"
    summary = log.with_suffix(".json")
    results = workflows.smoke(subject, Cache.default(), options.sources, log, summary)
    if options.json:
        show_json(summary_json(subject, results))
    else:
        show("\n".join(map(str, results)))
    say(f"The summary is in {summary}, and the full log is {log}")
    require_clear(results, "The wheel failed", log)


def install(options: Options) -> None:
    if not options.into:
        raise BadInput("There is no folder to install into.", "Name a new one: --into ~/tensorflow")
    subject, folder = subject_of(options), user_path(options.into).resolve()
    for finding in workflows.audit(subject).findings:
        if finding.severity == "error":
            say(f"warning: {finding.cause} It is installed all the same.")
    if options.dry:
        parts = [python_for(subject), *libraries_for(subject), *requirements_for(subject)]
        show(f"Would install {subject.contents.path} in {folder} with {', '.join(map(str, parts))}")
        return
    done = workflows.install(subject, folder, Cache.default(), options.sources, options.kernel)
    show("\n".join(map(str, done.checks)))
    if done.kernel:
        show(f"Jupyter now has the kernel {done.kernel.name}")
    show(f"Ready. To use it:  . {shlex.quote(str(done.activate))}")


def subject_of(options: Options) -> Subject:
    path = user_path(options.wheel) if options.wheel else None
    found = find_subject(
        options.catalog, path, options.target, options.set or (), user_path("dist")
    )
    if not options.runner:
        return found
    return replace(found, target=options.fitted(found.target), runner=options.runner)
