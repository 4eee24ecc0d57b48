"""Gives back the target that a build record was made from.

Only the catalogue's entries are taken: a record from elsewhere must not name a program to run here.
"""

from collections.abc import Sequence

from tfrevive.catalog.methods import METHOD_TOOLS, is_for, method_of
from tfrevive.catalog.model import Catalog, Target
from tfrevive.plan.resolve import DEFAULT_TARGET, NONE, ONLY_WITH_CUDA, resolve_target
from tfrevive.wheel.record import Record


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
    return resolved([it for it in record.features or () if it in release.optional])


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
