"""Folders that are either complete or absent, whenever a run is stopped."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.files import beside
from tfrevive.core.ownership import EVERYTHING, Written, claim, remove_ours, set_aside, usable


def empty_folder(wanted: Path) -> Path:
    """Makes one that is wholly ours. It has another name if a user's file has taken that one."""
    folder = usable(wanted)
    remove_ours(folder)
    claim(folder, EVERYTHING)
    folder.mkdir()
    return folder


@contextmanager
def scratch(folder: Path) -> Iterator[Path]:
    """An empty folder, gone afterwards. The caller holds a lock that covers its name."""
    folder = empty_folder(folder)
    try:
        yield folder
    finally:
        remove_ours(folder, EVERYTHING)


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """A path to fill. It takes the destination's name only if the block finishes."""
    with scratch(beside(destination, ".partial")) as folder:
        yield folder / "new"
        (folder / "new").rename(destination)


def swap(new: Path, place: Path, superseded: Written) -> None:
    """Put `new` in the place of a folder. What that held beyond `superseded` is kept beside it."""
    try:
        if os.path.lexists(place):
            place.rename(outgoing(place))
        new.rename(place)
        remove_ours(outgoing(place), superseded)
    finally:
        finish_swap(place)


def finish_swap(place: Path) -> None:
    """Also undoes a swap that was killed halfway."""
    if not os.path.lexists(old := outgoing(place)):
        return
    if not os.path.lexists(place):
        old.rename(place)
        return
    kept = set_aside(old, like=place)
    say(f"    What could not be carried over from the earlier {place.name} is kept in {kept}")


def outgoing(place: Path) -> Path:
    return place.with_name(f".tf-revive-outgoing-{place.name}")
