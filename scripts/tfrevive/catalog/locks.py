"""The file format of a lock, of conda packages or of wheels. It never names an address."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from tfrevive.catalog.pin import Pin, check_file_name, read_sha256
from tfrevive.core.errors import BadInput
from tfrevive.core.table import FORMAT, read_toml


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
