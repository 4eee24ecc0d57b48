"""What a build leaves in dist: the result, its record and its checksums."""

import shutil
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

from tfrevive.catalog.model import Target
from tfrevive.core.console import say
from tfrevive.core.files import beside, write_atomically, write_json
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import set_aside
from tfrevive.core.scratch import scratch
from tfrevive.wheel.record import (
    FORMAT,
    checksum_list,
    checksums,
    digest_from,
    digest_of,
    portable,
    read_record,
    size_of,
)

UNPROVEN = "unproven"
_COMPANIONS = (".json", ".sha256")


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
