"""Moves Bazel's own downloads between its cache and a mirror. Each is named for its checksum."""

from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.files import copy_once, locked, sha256_of
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import set_aside

PREFIX = "bazel-sha256-"
_BY_CHECKSUM = "content_addressable/sha256"
_CHECKSUM = "[0-9a-f]" * 64


def take_bazel_downloads(mirror: Path | None, cache: Cache) -> None:
    """Afterwards the cache holds no damaged file, and every good one of the mirror's."""
    here = bazel_downloads(cache)
    for file in mirror.glob(PREFIX + _CHECKSUM) if mirror else ():
        checksum = file.name.removeprefix(PREFIX)
        copy = cache.bazel_downloads / _BY_CHECKSUM / checksum / "file"
        if file.name not in here and not copy_once(file, copy, checksum):
            say(f"    warning: {file} is damaged, and is not used.")


def bazel_downloads(cache: Cache) -> dict[str, Path]:
    """The good ones, by the name that each has in a mirror. A damaged one is set aside."""
    good = {}
    with locked(cache.bazel_downloads):
        for file in (cache.bazel_downloads / _BY_CHECKSUM).glob(f"{_CHECKSUM}/file"):
            if sha256_of(file) == file.parent.name:
                good[PREFIX + file.parent.name] = file
            else:
                kept = set_aside(file, ".rejected")
                say(f"    A download of Bazel's was damaged. It is now {kept}")
    return good
