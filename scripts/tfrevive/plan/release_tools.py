"""Chooses the tools of a source build, so that those the user did not name suit the release."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import TOOL_KEYS, Catalog, Setting, Tool
from tfrevive.plan.tool_choice import chosen_tool
from tfrevive.plan.version_rules import check_versions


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

    older = (key for key, it in settings.items() if it.for_other_release or "tensorflow" in given)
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
    fits = (it for it in (proper, usual, *others) if objections(dict.fromkeys(keys, it)) == before)
    # If none will do, the refusal should be about the tool that belongs to the release.
    return next(fits, proper)
