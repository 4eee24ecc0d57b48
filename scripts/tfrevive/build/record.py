"""The build record: the JSON file beside a wheel that says exactly how it was made."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

from tfrevive.catalog.model import NAME
from tfrevive.core.errors import BadInput
from tfrevive.core.files import beside, remove_tree, sha256_of, write_atomically, write_json
from tfrevive.toolchain.setup import Toolchain

FORMAT = 1
LARGEST_RECORD = 16 << 20


@dataclass(frozen=True, kw_only=True)
class Record:
    """The part of a record that later steps use."""

    target: str
    sha256: str
    tools: Mapping[str, str]
    capabilities: tuple[str, ...]
    march: str


def publish(
    wheel: Path,
    folder: Path,
    toolchain: Toolchain,
    *,
    flags: Sequence[str],
    changes: Mapping[str, str | None],
    log: Path,
) -> Path:
    """Put the wheel in `folder`, last, so that one that is there has its record and checksum."""
    folder.mkdir(parents=True, exist_ok=True)
    final, files = folder / wheel.name, checksums(wheel)
    record = {
        "format": FORMAT,
        "tf_revive": version("tf-revive"),
        "built": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "wheel": {"file": wheel.name, "sha256": _digest(wheel, files), "size": size_of(wheel)},
        "files": files,
        **toolchain.plan.to_json(),
        "confirmed": toolchain.confirmed,
        "effective_flags": flags,
        "changed_files": changes,
        "log": str(log),
    }
    partial = beside(final, ".partial")
    try:
        _discard(partial)
        shutil.move(wheel, partial)
        write_json(beside(final, ".json"), record)
        write_atomically(beside(final, ".sha256"), _listed(files))
        return partial.replace(final)
    finally:
        _discard(partial)


def _discard(partial: Path) -> None:
    if partial.is_dir():
        remove_tree(partial)
    partial.unlink(missing_ok=True)


def files_of(result: Path) -> list[Path]:
    """A result is one file, or a folder of Bazel's outputs."""
    inside = (path for path in result.rglob("*") if path.is_file() and not path.is_symlink())
    return sorted(inside) if result.is_dir() else [result]


def size_of(result: Path) -> int:
    return sum(file.stat().st_size for file in files_of(result))


def checksums(result: Path) -> dict[str, str]:
    return {str(file.relative_to(result.parent)): sha256_of(file) for file in files_of(result)}


def digest_of(result: Path) -> str:
    """A file's own sha256. A folder's is that of its list of checksums."""
    return _digest(result, checksums(result))


def _digest(result: Path, files: Mapping[str, str]) -> str:
    return hashlib.sha256(_listed(files)).hexdigest() if result.is_dir() else files[result.name]


def _listed(files: Mapping[str, str]) -> bytes:
    """As `sha256sum --check` reads them."""
    return os.fsencode("".join(f"{digest}  {name}\n" for name, digest in files.items()))


def move_up(wheel: Path) -> Path:
    """Move a wheel, with its record and checksum, to the folder above."""
    for suffix in (".json", ".sha256", ""):
        moved = beside(wheel, suffix).replace(wheel.parent.parent / (wheel.name + suffix))
    with suppress(OSError):
        wheel.parent.rmdir()
    return moved


def read_record(wheel: Path) -> Record | None:
    file = beside(wheel, ".json")
    if not file.exists():
        return None
    cure = "Restore it, or remove it so that the wheel is judged on its own."
    if file.stat().st_size > LARGEST_RECORD:
        raise BadInput(f"{file} is over the 16 MiB limit for a build record.", cure)
    try:
        data = json.loads(file.read_bytes())
        if data["format"] != FORMAT:
            cause = f"{file} has format {data['format']}; this release reads format {FORMAT}."
            raise BadInput(cause, "Upgrade tf-revive.")
        return Record(
            target=_name(data["target"]),
            sha256=str(data["wheel"]["sha256"]),
            tools={key: str(value) for key, value in data["tools"].items()},
            capabilities=tuple(map(str, data["capabilities"])),
            march=str(data["march"]),
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BadInput(f"{file} is not a whole build record ({error!r}).", cure) from error


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError(f"{text} cannot be a target's name")
    return text
