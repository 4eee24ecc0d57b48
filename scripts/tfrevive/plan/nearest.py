"""Finds the plan that works and keeps the most of a refused one."""

import shlex
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from tfrevive.catalog.model import TOOL_KEYS, Bundled, Catalog, Target
from tfrevive.core.errors import BadInput
from tfrevive.plan.compatibility import check_tools
from tfrevive.plan.resolve import resolve_target

MOST_DROPPED = 3


def nearest_plan(catalog: Catalog, refused: Target, tools: Path, xcode: str | None) -> str | None:
    """Its flags. The card is never changed, and a setting that earns a warning will not do."""
    unchanged = resolve_target(catalog, refused.base)
    known = {"march-native", *(f.id for f in check_tools(catalog, unchanged, tools, xcode))}
    for name, overrides in _candidates(catalog, refused):
        try:
            target = resolve_target(catalog, name, overrides)
        except BadInput:
            continue
        findings = check_tools(catalog, target, tools, xcode)
        harmless = all(f.severity != "error" and f.id in known for f in findings)
        if harmless and _purpose(target) == _purpose(refused):
            return shlex.join([f"--target={name}", *(f"--set={text}" for text in overrides)])
    return None


def _purpose(target: Target) -> object:
    is_demo = isinstance(target.tools["tensorflow"].source, Bundled)
    return target.method, target.system, target.backend, target.capabilities, is_demo


def _candidates(catalog: Catalog, refused: Target) -> Iterator[tuple[str, Sequence[str]]]:
    """One more setting; then fewer settings; then another target."""
    given = {text.partition("=")[0]: text for text in refused.overrides}
    for key, tool in reversed(list(refused.tools.items())):
        if key in TOOL_KEYS and key != "tensorflow" and key not in given:
            # One GCC for the host and for nvcc is safer than two.
            in_use = [
                other
                for other in refused.tools.values()
                if other.kind == tool.kind and other != tool
            ]
            for other in (*in_use, *reversed(list(catalog.tools[tool.kind].values()))):
                if not other.own_path:
                    yield refused.base, [*given.values(), f"{key}={other.label}"]
    droppable = [key for key in given if key != "capabilities"]
    for count in range(1, MOST_DROPPED + 1):
        for dropped in combinations(droppable, count):
            yield refused.base, [text for key, text in given.items() if key not in dropped]
    cpu = [given["march"]] if "march" in given else []
    card = [f"capabilities={','.join(refused.capabilities)}"] if refused.capabilities else []
    for settings in (cpu, [*card, *cpu], card):
        for name in (refused.base, *catalog.targets):
            yield name, settings
