"""The tasks that check a wheel."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tfrevive.core.console import say, show, show_json
from tfrevive.core.files import holding
from tfrevive.core.folders import Cache, user_path
from tfrevive.core.process import require_unix
from tfrevive.machine.profile import Profile
from tfrevive.package.audit import audit as judge
from tfrevive.package.audit import audit_text
from tfrevive.package.distribution import Distribution, distribution_for, find_distribution
from tfrevive.plan.profile_rules import fitted
from tfrevive.runtime.environment import python_for
from tfrevive.runtime.inspection import is_installation, read_installation
from tfrevive.smoke import suite
from tfrevive.smoke.report import finish_log, require_clear, start_log, summary_json, write_summary
from tfrevive.workflows.options import Options


def audit(options: Options) -> None:
    result = judge(_audited(options))
    if options.json:
        show_json(result.to_json())
    else:
        show(audit_text(result))
    if not result.ok:
        raise SystemExit(1)


def smoke(options: Options) -> None:
    distribution = distribution_of(options)
    path, python = distribution.contents.path, python_for(distribution)
    heading = f"{path}, for {distribution.target.name}, with {python}"
    if options.dry:
        _would(f"Would test {heading}", options, show)
        return
    say(f"Testing {heading}")
    log = user_path("dist") / distribution.target.name / "smoke.log"
    summary = log.with_suffix(".json")
    require_unix()
    log.parent.mkdir(parents=True, exist_ok=True)
    with holding(log.parent):
        start_log(log, summary)
        try:
            context = options.context
            results = suite.smoke(
                distribution, context.builder, context.cache, context.sources, log
            )
        finally:
            finish_log(log, distribution)
        write_summary(summary, distribution, results)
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
    settings, dist = options.set, user_path("dist")
    found = find_distribution(
        options.catalog,
        path,
        options.target,
        settings,
        dist,
        machine or (lambda: options.machine.profile),
    )
    # A mirror that an earlier release filled has other libraries for an official wheel.
    if found.ready and options.offline and (mirror := options.sources.folder):
        pins = (pin for tool in found.ready.libraries for pin in tool.pins)
        if not any((mirror / pin.file).exists() for pin in pins):
            found = replace(found, ready=None)
    return _fitted(found, options)


def _fitted(distribution: Distribution, options: Options) -> Distribution:
    if not options.run_profile or distribution.is_for_a_machine:
        return distribution
    return replace(
        distribution,
        target=fitted(options.catalog, distribution.target, options.run_profile, options.set),
        run_profile=options.run_profile,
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

    series = [text for text in options.set if text.startswith("python=")]
    python = options.target_route.target.tools["python"].version if series else None
    return named_wheel(options.wheel, python, options.catalog, Cache.default(), options.sources)


def _audited(options: Options) -> Distribution:
    """`audit` also takes an environment or a conda package."""
    if not options.wheel or not is_installation(path := user_path(options.wheel)):
        return distribution_of(options)
    contents, folders = read_installation(path, Cache.default())
    machine, settings = (lambda: options.machine.profile), options.set
    found = distribution_for(options.catalog, contents, None, options.target, settings, machine)
    return _fitted(replace(found, library_folders=folders), options)
