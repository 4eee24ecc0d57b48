"""A pinned file, and a lock: a list of pinned conda packages or wheels that names no address."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tfrevive.core.errors import BadInput
from tfrevive.core.table import FORMAT, Table, read_toml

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


def read_lock(file: Path, specs: Sequence[str]) -> tuple[Pin, ...]:
    cure = (
        f"Run: python -m tfrevive.toolchain.relock {file.stem}"
        " (with --toolchains FILE if the entry is in a file of your own)."
    )
    if not file.exists():
        raise BadInput(f"The lock {file} does not exist.", cure)
    lock = read_toml(file).allow(["format", "specs", "checksum-from", "packages"])
    if lock.texts("specs") != tuple(specs):
        raise BadInput(f"The lock {file} was made for other packages.", cure)
    packages = lock.table("packages")
    entries = {name: packages.table(name) for name in packages.values}
    return tuple(
        Pin(
            file=check_file_name(name, entry),
            channel=None if name.endswith(".whl") else entry.need("channel", str),
            size=entry.need("size", int),
            sha256=read_sha256(entry),
            checksum_from=lock.need("checksum-from", str),
        )
        for name, entry in entries.items()
    )


def lock_text(specs: Sequence[str], pins: Iterable[Pin], session: str = "lock") -> str:
    lines = [
        f"# Made by `nox -s {session}`. Each key is a package's name-version-build.",
        f"format = {FORMAT}",
        f"specs = {json.dumps(specs)}",
        'checksum-from = "computed"',
        "",
        "[packages]",
    ]
    for pin in sorted(pins, key=lambda pin: pin.file):
        channel = f'channel = "{pin.channel}", ' if pin.channel else ""
        lines.append(f'"{pin.file}" = {{ {channel}size = {pin.size}, sha256 = "{pin.sha256}" }}')
    return "\n".join(lines) + "\n"
