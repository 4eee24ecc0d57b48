"""The tasks that check a wheel."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from tfrevive.cli.options import Options
from tfrevive.core.console import say, show, show_json
from tfrevive.core.folders import Cache, user_path
from tfrevive.machine.examine import examine
from tfrevive.machine.profile import Profile
from tfrevive.runtime.environment import python_for
from tfrevive.runtime.inspection import is_installation, read_installation
from tfrevive.smoke.report import require_clear, summary_json
from tfrevive.wheel.audit import audit_text
from tfrevive.wheel.subject import Subject, find_subject, subject_for
from tfrevive.workflows import wheel as workflows


def audit(options: Options) -> None:
    result = workflows.audit(_audited(options))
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
        _would(f"Would test {heading}", options, show)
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


def subject_of(options: Options, machine: Callable[[], Profile | None] | None = None) -> Subject:
    """A wheel with no target is judged for `machine`: by default the profile's, or else this."""
    path = _wheel_path(options) if options.wheel else None
    settings, dist = options.set or (), user_path("dist")
    found = find_subject(
        options.catalog, path, options.target, settings, dist, machine or partial(_machine, options)
    )
    # A mirror that an earlier release filled has other libraries for an official wheel.
    if found.ready and options.offline and (mirror := options.sources.folder):
        pins = (pin for tool in found.ready.libraries for pin in tool.pins)
        if not any((mirror / pin.file).exists() for pin in pins):
            found = replace(found, ready=None)
    return _fitted(found, options)


def _machine(options: Options) -> Profile:
    return options.runner or examine()[0]


def _fitted(subject: Subject, options: Options) -> Subject:
    if not options.runner or subject.is_for_a_machine:
        return subject
    return replace(subject, target=options.fitted(subject.target), runner=options.runner)


def _would(text: str, options: Options, tell: Callable[[str], None]) -> None:
    if options.json:
        show_json({"dry": text})
    else:
        tell(text)


def _wheel_path(options: Options) -> Path:
    assert options.wheel
    if not options.wheel_is_remote:
        return user_path(options.wheel)
    if options.dry:
        _would(
            f"Would download {options.wheel}. The next steps depend on what it holds.", options, say
        )
        raise SystemExit(0)
    # Importing requests would slow the audit of a file.
    from tfrevive.toolchain.single_file import named_wheel

    series = [text for text in options.set or () if text.startswith("python=")]
    python = options.resolve().tools["python"].version if series else None
    return named_wheel(options.wheel, python, options.catalog, Cache.default(), options.sources)


def _audited(options: Options) -> Subject:
    """`audit` also takes an environment or a conda package."""
    if not options.wheel or not is_installation(path := user_path(options.wheel)):
        return subject_of(options)
    contents, folders = read_installation(path, Cache.default())
    machine, settings = partial(_machine, options), options.set or ()
    found = subject_for(options.catalog, contents, None, options.target, settings, machine)
    return _fitted(replace(found, library_folders=folders), options)
