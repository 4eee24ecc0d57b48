"""One file to download, and the checksum that it must have."""

import re
from dataclasses import dataclass

from tfrevive.core.table import Table

_FILE_NAME = re.compile(r"\w[\w.+~!=-]*", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class Pin:
    file: str
    sha256: str
    checksum_from: str
    """`computed` from the file, or `recipe: ...` naming whose published value it is."""
    size: int | None = None
    url: str | None = None
    """A wheel has none, and neither has a file that is taken out of another."""
    channel: str | None = None
    """For a conda package, in place of `url`: the channel and its subdirectory."""


def read_sha256(table: Table, key: str = "sha256") -> str:
    cure = "Write the 64 hexadecimal digits that sha256sum prints."
    return table.matching(key, r"[0-9a-fA-F]{64}", cure).lower()


def check_file_name(name: str, table: Table, key: str = "file") -> str:
    if not _FILE_NAME.fullmatch(name):
        raise table.mistake(
            key, f"would be '{name}'", "Set it to a plain file name, with no folder or space."
        )
    return name
