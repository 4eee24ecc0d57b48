"""The disk that a folder is on, or would be on once made."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tfrevive.machine.queries import file_text
from tfrevive.machine.resources import ROOT


@dataclass(frozen=True)
class Disk:
    free: int
    """Bytes."""
    filesystem: str | None
    options: frozenset[str]
    writable: bool


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.parents) if os.path.exists(path))


def disk_of(folder: Path, root: Path = ROOT) -> Disk:
    existing = nearest_existing(folder)
    deepest, filesystem, options = -1, None, ""
    for line in file_text(root / "proc/self/mounts").splitlines():
        _, escaped, kind, flags, *_ = line.split(" ")
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
        # Of two mounts on one point, the later hides the earlier.
        if folder.is_relative_to(point) and len(point.parts) >= deepest:
            deepest, filesystem, options = len(point.parts), kind, flags
    return Disk(
        free=shutil.disk_usage(existing).free,
        filesystem=filesystem,
        options=frozenset(options.split(",")),
        writable=existing.is_dir() and os.access(existing, os.W_OK),
    )
