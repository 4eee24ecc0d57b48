"""What a build leaves in dist: the result, its checksums, and the record of how it was made."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tfrevive.catalog.model import NAME, REPLACE, Target, repository_key
from tfrevive.core.console import say
from tfrevive.core.errors import BadInput
from tfrevive.core.files import beside, sha256_of, write_atomically, write_json
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import scratch, set_aside
from tfrevive.core.secrets import scrubbed
from tfrevive.package.private_paths import PathHider

FORMAT = 1
LARGEST_RECORD = 16 << 20
_FOLDER_FLAG = re.compile(r"^--(?:disk_cache|distdir)=(/.*)", re.MULTILINE)

UNPROVEN = "unproven"
_COMPANIONS = (".json", ".sha256")


@dataclass(frozen=True, kw_only=True)
class Record:
    """The part of a record that later steps use."""

    target: str
    sha256: str
    tools: Mapping[str, str]
    capabilities: tuple[str, ...]
    march: str
    entries: Mapping[str, str] = field(default_factory=dict)
    """The catalogue's label for each tool. The first release did not store these."""
    checksums: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Of each tool's downloads."""
    features: tuple[str, ...] | None = None
    xla: bool | None = None


def portable(record: Mapping[str, Any], cache: Cache) -> Any:
    """A record travels with its wheel, so it holds no password and no path of its builder's."""
    known: list[str] = []
    match record:
        case {"own_tools": {**own}, "patches": [*patches], "command": [*command]}:
            known = [str(path) for path in (*own.values(), *patches)]
            known += _FOLDER_FLAG.findall("\n".join(map(str, command)))
    match record:
        case {"own_tools": {}, "patches": [*_], "entries": {}, "overrides": [*overrides]}:
            record = {
                **record,
                "overrides": [_absolute(str(override), record) for override in overrides],
            }
    return PathHider(cache, known).data(scrubbed(record))


def _absolute(override: str, record: Mapping[str, Any]) -> str:
    """A path that was typed as a relative one would not be recognised."""
    key, _, text = override.partition("=")
    tool = repository_key(key.removeprefix(REPLACE)) if key.startswith(REPLACE) else key
    if key == "patches" and record["patches"]:
        text = ",".join(map(str, record["patches"]))
    elif "/" in text or tool not in record["entries"]:
        text = record["own_tools"].get(tool, text)
    return f"{key}={text}"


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
    return digest_from(result, checksums(result))


def digest_from(result: Path, files: Mapping[str, str]) -> str:
    return (
        hashlib.sha256(checksum_list(files)).hexdigest() if result.is_dir() else files[result.name]
    )


def checksum_list(files: Mapping[str, str]) -> bytes:
    """As `sha256sum --check` reads them."""
    return os.fsencode("".join(f"{digest}  {name}\n" for name, digest in files.items()))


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
            entries={key: str(label) for key, label in data.get("entries", {}).items()},
            checksums={
                key: frozenset(str(pin["sha256"]) for pin in pins)
                for key, pins in data.get("downloads", {}).items()
            },
            features=tuple(map(str, data["features"])) if "features" in data else None,
            xla=bool(data["xla"]) if "xla" in data else None,
        )
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(f"{file} is not a whole build record ({error!r}).", cure) from error


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError(f"{text} cannot be a target's name")
    return text


def results_folder(target: Target, dist: Path) -> Path:
    """An unwritable folder should be found now, not after the compile."""
    folder = dist / target.name
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    return folder


def intact(folder: Path, pattern: str) -> Path | None:
    """The result of such a name that still matches its record."""
    for file in sorted(folder.glob(pattern)):
        record = read_record(file)
        if record and record.sha256 == digest_of(file):
            # `smoke` takes the wheel whose record is newest, and this is the one just asked for.
            beside(file, ".json").touch()
            return file
        kept = set_aside(file, f".{int(time.time())}.rejected")
        for suffix in _COMPANIONS:
            if beside(file, suffix).exists():
                set_aside(beside(file, suffix), suffix, like=kept)
        say(f"{file.name} does not match a build record, so it is built again. It is now {kept}")
    return None


def put_with_record(wheel: Path, folder: Path, details: Mapping[str, object], cache: Cache) -> Path:
    """Put the wheel in `folder`, last, so that one that is there has its record and checksum."""
    folder.mkdir(parents=True, exist_ok=True)
    final, files = folder / wheel.name, checksums(wheel)
    record = {
        "format": FORMAT,
        "tf_revive": version("tf-revive"),
        "built": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "wheel": {"file": wheel.name, "sha256": digest_from(wheel, files), "size": size_of(wheel)},
        "files": files,
        **details,
    }
    with scratch(beside(final, ".partial")) as staging:
        shutil.move(wheel, whole := staging / "result")
        write_json(beside(final, ".json"), portable(record, cache))
        write_atomically(beside(final, ".sha256"), checksum_list(files))
        return whole.replace(final)


def move_up(wheel: Path) -> Path:
    """Move a wheel, with its record and checksum, to the folder above."""
    for suffix in (*_COMPANIONS, ""):
        moved = beside(wheel, suffix).replace(wheel.parent.parent / (wheel.name + suffix))
    with suppress(OSError):
        wheel.parent.rmdir()
    return moved
