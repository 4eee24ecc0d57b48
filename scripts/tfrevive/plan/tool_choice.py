"""Picks the tool that one setting names: an entry of the catalogue, or the user's own."""

import re
from collections.abc import Mapping

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfrevive.catalog.model import Catalog, Own, Setting, Tool
from tfrevive.core.errors import BadInput, suggest
from tfrevive.core.folders import user_path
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
        fits = all(it in wanted[key] for key, it in own.items() if it and wanted and key in wanted)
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
