"""The file format of a conda-forge lock. It names a channel, never an address."""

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
            channel=entry.need("channel", str),
            size=entry.need("size", int),
            sha256=read_sha256(entry),
            checksum_from=lock.need("checksum-from", str),
        )
        for name, entry in entries.items()
    )


def lock_text(specs: Sequence[str], pins: Iterable[Pin]) -> str:
    lines = [
        "# Made by `nox -s lock`. Each key is a package's name-version-build.",
        f"format = {FORMAT}",
        f"specs = {json.dumps(specs)}",
        'checksum-from = "computed"',
        "",
        "[packages]",
    ]
    lines += [
        f'"{p.file}" = {{ channel = "{p.channel}", size = {p.size}, sha256 = "{p.sha256}" }}'
        for p in sorted(pins, key=lambda pin: pin.file)
    ]
    return "\n".join(lines) + "\n"
