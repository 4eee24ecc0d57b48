"""Which TensorFlow is being checked or installed, and for which card and CPU.

Of a build record, only the catalogue's entries are taken: one from elsewhere must not name a
program to run here.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tfrevive.catalog.locks import Pin
from tfrevive.catalog.model import METHOD_TOOLS, Catalog, Ready, Target, is_for, method_of
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import beside, sha256_of
from tfrevive.machine.cards import is_usable, within_reach
from tfrevive.machine.march import required_flags
from tfrevive.machine.profile import Profile
from tfrevive.package.contents import Contents
from tfrevive.package.fatbin import CUBIN
from tfrevive.package.reading import conda_cudnn, read_contents
from tfrevive.package.record import Record, read_record
from tfrevive.plan.profile_rules import profile_settings
from tfrevive.plan.resolve import DEFAULT_TARGET, NONE, ONLY_WITH_CUDA, as_typed, resolve_target
from tfrevive.plan.retarget_plan import LABEL
from tfrevive.plan.retarget_tools import OFFICIAL_MARCH

# The names of the target for a wheel that has none: for a machine that is known, and for none.
THE_MACHINE, ANY_MACHINE = "the-machine", "any-machine"


@dataclass(frozen=True)
class Distribution:
    catalog: Catalog
    target: Target
    contents: Contents
    run_profile: Profile | None = None
    """The machine that it is meant for, if that has been described."""
    ready: Ready | None = None
    """The ready build that it is the TensorFlow of, and whose libraries it runs with."""
    library_folders: tuple[Path, ...] = ()
    """Where its CUDA libraries are, if it is installed."""
    built_for: str | None = None
    """The -march that its build record states."""
    pin: Pin | None = None
    """The catalogue's download, if it is installed from that. Its binaries are read afterwards."""

    @property
    def is_for_a_machine(self) -> bool:
        """Whether neither a flag nor a record has given it a target."""
        return self.target.name in (THE_MACHINE, ANY_MACHINE)

    @property
    def for_cpu_alone(self) -> bool:
        """A label such as TF Lite's has no GPU code, whatever the target."""
        return not self.contents.whole and not self.contents.code.containers


def find_distribution(
    catalog: Catalog,
    wheel: Path | None,
    name: str | None,
    overrides: Sequence[str],
    dist: Path,
    machine: Callable[[], Profile | None] = lambda: None,
) -> Distribution:
    # A mistyped target must not be reported as one that has no wheel yet.
    if not wheel and name is not None and not (dist / name).is_dir():
        resolve_target(catalog, name, overrides)
    wheel = wheel or newest_wheel(dist, name)
    contents = read_contents(wheel)
    if not contents.wheel:
        contents = replace(contents, least_cudnn=conda_cudnn(wheel))
    record = read_record(wheel)
    if record and record.sha256 != sha256_of(wheel):
        cause = f"{wheel} is not the file that its build record describes."
        raise BadInput(cause, f"Copy both again, or remove {beside(wheel, '.json')}")
    found = distribution_for(catalog, contents, record, name, overrides, machine)
    ready = _ready_with(catalog, contents, found.target)
    return replace(found, ready=ready, built_for=record.march if record else None)


def distribution_for(
    catalog: Catalog,
    contents: Contents,
    record: Record | None,
    name: str | None,
    overrides: Sequence[str],
    machine: Callable[[], Profile | None],
) -> Distribution:
    """The flags decide; then the record beside the wheel; then its version; then the machine."""
    if record and name in (None, record.target):
        return Distribution(catalog, recorded_target(catalog, record, overrides), contents)
    if name is not None:
        return Distribution(catalog, resolve_target(catalog, name, overrides), contents)
    if settings := _retargeted_from(catalog, contents):
        base = catalog.first_with("ptx-compiler")
        return Distribution(
            catalog, resolve_target(catalog, base, [*settings, *overrides]), contents
        )
    run_profile = machine()
    return Distribution(
        catalog, _target_for(catalog, contents, run_profile, overrides), contents, run_profile
    )


def _target_for(
    catalog: Catalog, contents: Contents, machine: Profile | None, overrides: Sequence[str]
) -> Target:
    settings = profile_settings(within_reach(machine)) if machine else {}
    if (
        machine
        and "avx" in machine.cpu_flags
        and "avx" not in (required_flags(settings["march"]) or ())
    ):
        settings["march"] = OFFICIAL_MARCH
    given = as_typed(overrides)
    cards = [
        card for card in settings.pop("capabilities", "").split(",") if card and is_usable(card)
    ]
    # One card that it serves is enough.
    cards = [card for card in cards if contents.code.mostly_serves(card)] or cards
    if not cards and given.keys() & {"cuda", "cudnn"}:
        cards = [f"{number / 10}" for number in contents.code.counts(CUBIN)][-1:]
    base = catalog.first_with("computecpp") if contents.sycl else DEFAULT_TARGET
    if (
        contents.sycl
        or given.get("cuda", "").lower() == NONE
        or not (cards or "capabilities" in given)
    ):
        settings["cuda"] = NONE
    elif cards:
        settings["capabilities"] = ",".join(cards)
    called = THE_MACHINE if machine else ANY_MACHINE
    return resolve_target(catalog, base, [*map("=".join, settings.items()), *overrides], called)


def _ready_with(catalog: Catalog, contents: Contents, target: Target) -> Ready | None:
    """An official wheel has libraries that are known to suit it, unless the user has their own."""
    chosen = {text.partition("=")[0] for text in target.overrides if text != f"cuda={NONE}"}
    owned = any(tool.own_path for key, tool in target.tools.items() if key in ("cuda", "cudnn"))
    if not contents.wheel or owned or chosen & {"cuda", "cudnn"}:
        return None
    this = (contents.wheel.file, contents.path.stat().st_size)
    builds = catalog.ready.values()
    return next(
        (build for build in builds if build.wheel and (build.wheel.file, build.wheel.size) == this),
        None,
    )


def _retargeted_from(catalog: Catalog, contents: Contents) -> list[str]:
    """The settings that a retargeted wheel's own version gives, when its record has been lost."""
    if not contents.wheel:
        return []
    version = contents.wheel.version
    label, *cards = (version.local or "").split(".")
    if label != LABEL or not cards or version.public not in catalog.tools["tensorflow-wheel"]:
        return []
    return [f"tensorflow={version.public}", f"capabilities={','.join(cards)}"]


def newest_wheel(dist: Path, name: str | None) -> Path:
    if not (wheels := wheels_in(dist, name)):
        raise ReviveError(
            f"There is no wheel in {dist / (name or '')}",
            f"Run `invoke build --target={name or DEFAULT_TARGET}` first, or pass --wheel.",
        )
    return wheels[0]


def wheels_in(dist: Path, name: str | None) -> list[Path]:
    """The newest first."""

    def built(wheel: Path) -> float:
        record = beside(wheel, ".json")
        return (record if record.exists() else wheel).stat().st_mtime

    wheels = (dist / name).glob("*.whl") if name else dist.glob("*/*.whl")
    return sorted(wheels, key=built, reverse=True)


def recorded_target(catalog: Catalog, record: Record, overrides: Sequence[str]) -> Target:
    # A target from someone else's toolchains file is described well enough by its record.
    base = record.target if record.target in catalog.targets else DEFAULT_TARGET
    for key in ("computecpp", "ptx-compiler", "bazel"):
        if key in record.tools and key not in catalog.targets[base]:
            base = catalog.first_with(key)
    method = method_of(catalog.targets[base])
    settings = _settings(catalog, base, record)
    if "cuda" not in {**catalog.targets[base], **settings} and record.capabilities:
        settings["cuda"] = catalog.targets[DEFAULT_TARGET]["cuda"].text

    def resolved(features: Sequence[str]) -> Target:
        recorded = {**settings, "features": ",".join(features) or NONE}
        given = [f"{key}={text}" for key, text in recorded.items() if is_for(method, key)]
        return resolve_target(catalog, base, [*given, *overrides], called=record.target)

    # Which features there are depends on the release, and that may not be the recorded one.
    release = resolved([]).release
    return resolved([feature for feature in record.features or () if feature in release.optional])


def _settings(catalog: Catalog, base: str, record: Record) -> dict[str, str]:
    kinds = METHOD_TOOLS[method_of(catalog.targets[base])].items()
    labels = {
        key: _label(catalog, base, record, key, kind) for key, kind in kinds if key in record.tools
    }
    settings = {key: label for key, label in labels.items() if label} | {"march": record.march}
    if record.xla is not None:
        settings["xla"] = str(record.xla)
    if record.capabilities:
        return settings | {"capabilities": ",".join(record.capabilities)}
    rest = {key: text for key, text in settings.items() if key not in ONLY_WITH_CUDA}
    return rest | {"cuda": NONE}


def _label(catalog: Catalog, base: str, record: Record, key: str, kind: str) -> str | None:
    """Variants share a version. Without their labels, their downloads tell them apart."""
    entries = catalog.tools[kind]
    if record.entries.get(key) in entries:
        return record.entries[key]
    alike = [tool for tool in entries.values() if tool.version == record.tools[key]]
    for tool in alike:
        if frozenset(pin.sha256 for pin in tool.pins) == record.checksums.get(key):
            return tool.label
    # A path in the reader's own toolchains file is a better answer than a tool like it.
    usual = catalog.targets[base].get(key)
    return record.tools[key] if alike and not (usual and "/" in usual.text) else None
