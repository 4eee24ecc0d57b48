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
from tfrevive.package.audit import audit_text
from tfrevive.package.distribution import Distribution, distribution_for, find_distribution
from tfrevive.runtime.environment import python_for
from tfrevive.runtime.inspection import is_installation, read_installation
from tfrevive.smoke.report import require_clear, summary_json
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
    distribution = distribution_of(options)
    heading = f"{distribution.contents.path}, for {distribution.target.name}, with {python_for(distribution)}"
    if options.dry:
        _would(f"Would test {heading}", options, show)
        return
    say(f"Testing {heading}")
    log = user_path("dist") / distribution.target.name / "smoke.log"
    summary = log.with_suffix(".json")
    results = workflows.smoke(distribution, Cache.default(), options.sources, log, summary)
    if options.json:
        show_json(summary_json(distribution, results))
    else:
        show("\n".join(map(str, results)))
    say(f"The summary is in {summary}, and the full log is {log}")
    require_clear(results, "The wheel failed", log)


def distribution_of(
    options: Options, machine: Callable[[], Profile | None] | None = None
) -> Distribution:
    """A wheel with no target is judged for `machine`: by default the profile's, or else this."""
    path = _wheel_path(options) if options.wheel else None
    settings, dist = options.set or (), user_path("dist")
    found = find_distribution(
        options.catalog, path, options.target, settings, dist, machine or partial(_machine, options)
    )
    # A mirror that an earlier release filled has other libraries for an official wheel.
    if found.ready and options.offline and (mirror := options.sources.folder):
        pins = (pin for tool in found.ready.libraries for pin in tool.pins)
        if not any((mirror / pin.file).exists() for pin in pins):
            found = replace(found, ready=None)
    return _fitted(found, options)


def _machine(options: Options) -> Profile:
    return options.run_profile or examine()[0]


def _fitted(distribution: Distribution, options: Options) -> Distribution:
    if not options.run_profile or distribution.is_for_a_machine:
        return distribution
    return replace(
        distribution, target=options.fitted(distribution.target), run_profile=options.run_profile
    )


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


def _audited(options: Options) -> Distribution:
    """`audit` also takes an environment or a conda package."""
    if not options.wheel or not is_installation(path := user_path(options.wheel)):
        return distribution_of(options)
    contents, folders = read_installation(path, Cache.default())
    machine, settings = partial(_machine, options), options.set or ()
    found = distribution_for(options.catalog, contents, None, options.target, settings, machine)
    return _fitted(replace(found, library_folders=folders), options)
