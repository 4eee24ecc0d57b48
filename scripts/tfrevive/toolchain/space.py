"""Checks disk space before work starts, rather than hours into it."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from tfrevive.catalog.model import OwnArchive, Tool
from tfrevive.core.console import size_text
from tfrevive.core.errors import ReviveError
from tfrevive.core.folders import Cache

MEGABYTE = 10**6
# For a tool with no disk-mb. The conda environments in the catalogue unpack to less than this.
UNPACKED_PER_BYTE = 7


def unpacked_size(tool: Tool) -> int:
    if tool.disk_mb:
        return tool.disk_mb * MEGABYTE
    if isinstance(tool.source, OwnArchive):
        return UNPACKED_PER_BYTE * tool.source.path.stat().st_size
    return UNPACKED_PER_BYTE * sum(pin.size or 0 for pin in tool.pins)


def download_size(tools: Iterable[Tool], downloads: Path) -> int:
    """Bytes still to fetch, among the files whose size is known."""
    sizes = {pin.file: pin.size or 0 for tool in tools for pin in tool.pins}
    return sum(size for file, size in sizes.items() if not (downloads / file).exists())


def require_space(folder: Path, needed: int, purpose: str) -> None:
    if (free := shutil.disk_usage(folder).free) < needed:
        in_cache = folder.is_relative_to(Cache.default().root)
        elsewhere = "set TF_REVIVE_HOME to a folder" if in_cache else "name a place"
        raise ReviveError(
            f"{purpose} needs about {size_text(needed)} in {folder}, which has {size_text(free)}.",
            f"Free some space, or {elsewhere} on a larger disk. The figure is an estimate.",
            can_force=True,
        )
