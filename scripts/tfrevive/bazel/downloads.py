"""Moves Bazel's own downloads between its cache and a mirror. Bazel checks each as it uses it."""

from pathlib import Path

from tfrevive.core.files import copy_once
from tfrevive.core.folders import Cache

PREFIX = "bazel-sha256-"
_BY_CHECKSUM = "content_addressable/sha256"


def take_bazel_downloads(mirror: Path | None, cache: Cache) -> None:
    for file in mirror.glob(PREFIX + "[0-9a-f]" * 64) if mirror else ():
        checksum = file.name.removeprefix(PREFIX)
        copy_once(file, cache.bazel_downloads / _BY_CHECKSUM / checksum / "file")


def bazel_downloads(cache: Cache) -> dict[str, Path]:
    """By the name that each has in a mirror."""
    files = (cache.bazel_downloads / _BY_CHECKSUM).glob("*/file")
    return {PREFIX + file.parent.name: file for file in files}
