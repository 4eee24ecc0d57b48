"""The task that frees space."""

from collections.abc import Sequence

from tfrevive.bazel.cleaning import Group, idle_cache, remove, survey
from tfrevive.core.console import confirmed, listed, show, size_text
from tfrevive.core.folders import Cache
from tfrevive.workflows.options import Options


def clean(options: Options) -> None:
    """It asks the user while no other run can start."""
    with idle_cache(cache := Cache.default()):
        groups = survey(cache, options.downloads)
        _list(cache, groups)
        going = [group for group in groups if group.goes]
        total = size_text(sum(group.size for group in going))
        question = f"Remove {total}? An unfinished build will start again from nothing."
        if not going:
            show("There is nothing to remove.")
        elif options.dry or not (options.yes or confirmed(question)):
            show("Nothing was removed. --yes removes it without asking.")
        else:
            for path in (path for group in going for path in group.paths):
                remove(path)
            show(f"Freed {total}.")


def _list(cache: Cache, groups: Sequence[Group]) -> None:
    show(f"In {cache.root}:")
    for group in groups:
        show(f"  {'remove' if group.goes else 'keep':<6} {size_text(group.size):>9}  {group.title}")
        if group.named:
            show(listed([str(path) for path in group.paths], " " * 20))
