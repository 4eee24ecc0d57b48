"""Picks the tool that a setting names, and those that suit the release where none is named."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfrevive.catalog.model import TOOL_KEYS, Catalog, Own, Setting, Tool
from tfrevive.core.errors import BadInput, suggest
from tfrevive.core.folders import user_path
from tfrevive.plan.compatibility import check_versions
from tfrevive.plan.own_tools import own_tool, supplied_tool


def find_tool(
    catalog: Catalog,
    kind: str,
    prefix: str,
    chosen: Mapping[str, Version],
    wanted: Mapping[str, SpecifierSet] | None = None,
) -> Tool | None:
    """The newest entry whose label starts with `prefix`.

    It prefers one that suits `chosen`, and whose version and numpy are as a release has `wanted`.
    """

    def preference(tool: Tool) -> tuple[bool, bool, bool, Version]:
        suits = all(
            chosen[key] in allowed for key, allowed in tool.accepts.items() if key in chosen
        )
        own = {kind: tool.number, "numpy": tool.numpy if kind == "python" else None}
        fits = all(
            setting in wanted[key]
            for key, setting in own.items()
            if setting and wanted and key in wanted
        )
        return tool.label == prefix, suits, fits, tool.number or Version("0")

    pattern = re.compile(re.escape(prefix) + r"($|[.+])")
    matches = [tool for tool in catalog.tools[kind].values() if pattern.match(tool.label)]
    return max(matches, key=preference, default=None)


def chosen_tool(
    catalog: Catalog, kind: str, setting: Setting, chosen: Mapping[str, Tool], usual: Setting | None
) -> Tool:
    text = setting.text.strip()
    path = user_path(text, setting.base)
    numbers = {key: tool.number for key, tool in chosen.items() if tool.number}
    wanted = chosen["tensorflow"].accepts if "tensorflow" in chosen else {}
    if "/" not in text and (tool := find_tool(catalog, kind, text, numbers, wanted)):
        return supplied_tool(tool) if isinstance(tool.source, Own) else tool
    if "/" in text or (text and path.exists()):
        model = find_tool(catalog, kind, usual.text, numbers) if usual else None
        return own_tool(catalog, kind, path, setting.where, model)
    raise BadInput(
        f"{setting.where}: the catalogue has no {kind} '{text}'.",
        f"{suggest(text, catalog.tools[kind])} Or give the path of your own.",
    )


def release_tools(
    catalog: Catalog,
    settings: Mapping[str, Setting],
    written: Mapping[str, Setting],
    given: Collection[str],
    cards: Sequence[str],
) -> dict[str, Tool]:
    """`written` is the target as it stands in its file, and `given` the keys that --set names.

    Tools that suit the release as they are all stay, so that a build which has begun can go on.
    """
    # Unless nvcc has a GCC of its own, the host's must suit it too.
    shared = "cuda" in settings and "nvcc-gcc" not in settings

    def choose(open_keys: Collection[str]) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        for key in filter(settings.__contains__, TOOL_KEYS):
            keys = [key, "nvcc-gcc"] if key == "host-gcc" and shared else [key]
            tool = chosen_tool(catalog, TOOL_KEYS[key], settings[key], tools, written.get(key))
            if key in open_keys and not tool.own_path:
                tool = _suited(catalog, keys, tool, tools, cards)
            tools |= dict.fromkeys(keys, tool)
        return tools

    older = (
        key
        for key, setting in settings.items()
        if setting.for_other_release or "tensorflow" in given
    )
    unnamed, as_written = {*older} - {*given}, choose(())
    if unnamed and any(check_versions(catalog, as_written, cards)):
        return choose(unnamed)
    return as_written


def _suited(
    catalog: Catalog,
    keys: Sequence[str],
    usual: Tool,
    chosen: Mapping[str, Tool],
    cards: Sequence[str],
) -> Tool:
    """The release's own, unless that breaks a rule; then the target's, or the newest that suits."""

    def objections(more: Mapping[str, Tool]) -> int:
        return len(list(check_versions(catalog, {**chosen, **more}, cards)))

    tensorflow, proper, before = chosen["tensorflow"], usual, objections({})
    if label := tensorflow.release.tools.get(keys[0]):
        setting = Setting(label, f"{tensorflow}: tools.{keys[0]}", Path())
        proper = chosen_tool(catalog, usual.kind, setting, chosen, None)
    pinned = (tool for tool in catalog.tools[usual.kind].values() if not tool.own_path)
    others = sorted(pinned, key=lambda tool: tool.number or Version("0"), reverse=True)
    fits = (
        candidate
        for candidate in (proper, usual, *others)
        if objections(dict.fromkeys(keys, candidate)) == before
    )
    # If none will do, the refusal should be about the tool that belongs to the release.
    return next(fits, proper)
