"""The task that frees space."""

from collections.abc import Callable, Sequence

from tfrevive.bazel.cleaning import Group, idle_cache, remove, survey
from tfrevive.core.folders import Cache


def clean(cache: Cache, downloads: bool, agrees: Callable[[Sequence[Group]], bool]) -> list[Group]:
    """Returns what was removed. `agrees` asks the user, while no other run can start."""
    with idle_cache(cache):
        groups = survey(cache, downloads)
        going = [group for group in groups if group.goes] if agrees(groups) else []
        for path in (path for group in going for path in group.paths):
            remove(path)
    return going
