"""The task that makes an environment, from a wheel or by a route."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from tfrevive.catalog.model import Catalog, Target
from tfrevive.core.console import say, step
from tfrevive.core.files import fingerprint
from tfrevive.core.folders import Cache
from tfrevive.machine.detect import this_machine
from tfrevive.plan.layout import library_folder
from tfrevive.runtime.activation import kernel_folder, register_kernel, write_activate
from tfrevive.runtime.additions import KERNEL_PACKAGE, add_packages
from tfrevive.runtime.constraints import constraints_text
from tfrevive.runtime.driver import Driver, ShownCard, ask_driver
from tfrevive.runtime.environment import Environment, fill
from tfrevive.runtime.hidden_cards import hidden_in, hide_only, prepare_for_cards
from tfrevive.runtime.installation import (
    checked_before,
    drafting,
    holds_another,
    note_as_checked,
    put_in_place,
)
from tfrevive.runtime.needs import python_for
from tfrevive.runtime.ready import ready_subject
from tfrevive.smoke.card_report import card_notes, write_card_report
from tfrevive.smoke.card_trial import require_driver, try_cards
from tfrevive.smoke.report import Check, all_clear, require_clear
from tfrevive.smoke.trial import try_libraries, try_on_cpu, try_on_machine
from tfrevive.toolchain.provide import providing
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.installed import package_folders, read_installed
from tfrevive.wheel.libraries import libraries_for
from tfrevive.wheel.subject import Subject


@dataclass(frozen=True)
class Installed:
    checks: list[Check]
    activate: Path
    kernel: Path | None
    hidden: Sequence[ShownCard] = ()
    card_report: Path | None = None


@dataclass(frozen=True)
class Order:
    """All that is asked of an installation, but for its TensorFlow."""

    into: Path
    cache: Cache
    sources: Sources
    kernel: bool = False
    packages: Sequence[str] = ()

    @property
    def has_kernel(self) -> bool:
        """One that was registered earlier must not be left with the old libraries."""
        return self.kernel or (kernel_folder(self.into) / "kernel.json").exists()

    @cached_property
    def driver(self) -> Driver:
        return ask_driver()

    def recipe(self, target: Target) -> str:
        tools = {key: tool.digest for key, tool in target.tools.items()}
        files = [it.stat().st_mtime_ns for it in map(Path, self.packages) if it.is_absolute()]
        asked = (self.packages, files, self.has_kernel)
        cards = None if target.backend == "cpu" else asdict(self.driver)
        return fingerprint(target.name, tools, target.capabilities, target.march, asked, cards)


def unchanged(target: Target, order: Order) -> Installed | None:
    """The environment as it is, if this very order made it and nothing has changed since."""
    kernel = kernel_folder(order.into) if order.has_kernel else None
    checks = checked_before(order.into, order.recipe(target))
    if checks is None or (kernel and not (kernel / "kernel.json").exists()):
        return None
    say("Nothing has changed since this was installed. These were its checks:")
    return Installed([Check(**check) for check in checks], order.into / "activate", kernel)


def install_ready(catalog: Catalog, target: Target, order: Order) -> Installed:
    return install(ready_subject(catalog, target, order.cache.downloads), order, smoke=True)


def install(subject: Subject, order: Order, smoke: bool = False) -> Installed:
    """It always checks this machine's cards, and with `smoke` it runs the rest of that task too.

    If only a card fails, the rest is still better than nothing. So it is put in place with that
    card hidden, unless that would displace another TensorFlow.
    """
    cache, sources, kernel = order.cache, order.sources, order.has_kernel
    libraries, python = libraries_for(subject), python_for(subject)
    require_driver(subject, order.driver)
    with drafting(subject, order.into, cache) as draft:
        hidden = hidden_in(order.into)
        tools = draft.environment.tools
        # Most wheels need their libraries only for a card, so those can unpack meanwhile.
        urgent = [python] if subject.ready else [python, *libraries]
        with providing([python, *libraries], urgent, cache, sources, into=tools):
            _download_wheel(subject, cache, sources)
            folders = tuple(library_folder(tool, tools) for tool in libraries)
            new = replace(draft.environment, subject=replace(subject, library_folders=folders))
            fill(new, cache, sources)
            new = _as_installed(new)
            constraints = constraints_text(new.subject, new.package_folders)
            if packages := [*order.packages, *([KERNEL_PACKAGE] if kernel else [])]:
                add_packages(new, packages, constraints, sources)
            checks = try_on_cpu(new, thorough=smoke)
        checks += try_libraries(new)
        machine, cards = this_machine(), try_cards(new, order.driver, hidden, cache, sources)
        if smoke:
            checks += try_on_machine(new, cards.checks, machine, cache, sources)
        else:
            checks += cards.checks
        report = write_card_report(order.into, new.subject, cards.results, order.driver, machine)
        # A card can be at fault whichever TensorFlow found it out, so the earlier one loses it too.
        hide_only(either := [*dict.fromkeys([*hidden, *cards.to_hide])], order.into)
        if not all_clear(checks) and holds_another(subject, order.into):
            for packages_folder in package_folders(order.into / "venv"):
                prepare_for_cards(packages_folder)
            say("\n".join([*map(str, checks), *card_notes(report, either)]))
            require_clear(checks, "The earlier TensorFlow stays, since this one failed", new.log)
        environment = put_in_place(replace(draft, environment=new), constraints)
        hide_only(cards.to_hide, order.into)
        activate = write_activate(environment, environment.library_path)
        registered = register_kernel(environment, environment.library_path) if kernel else None
        if smoke and all_clear(checks):
            note_as_checked(order.into, order.recipe(subject.target), [*map(asdict, checks)])
        return Installed(checks, activate, registered, cards.to_hide, report)


def _download_wheel(subject: Subject, cache: Cache, sources: Sources) -> None:
    if subject.is_ready_build and subject.ready and subject.ready.wheel:
        # Importing requests would slow a run that has nothing to do.
        from tfrevive.toolchain.single_file import obtain_wheel

        with step("Fetching and verifying the wheel"):
            obtain_wheel(subject.ready.wheel, cache, sources)


def _as_installed(environment: Environment) -> Environment:
    subject = environment.subject
    if not subject.is_ready_build:
        return environment
    contents = read_installed(subject.contents.path, environment.package_folders)
    return replace(environment, subject=replace(subject, contents=contents))
