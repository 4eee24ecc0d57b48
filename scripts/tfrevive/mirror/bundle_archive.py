"""Writes a bundle's files, and the list of their checksums, into one archive."""

import io
import re
import tarfile
from collections.abc import Mapping
from pathlib import Path

from tfrevive.core.console import step
from tfrevive.core.errors import BadInput
from tfrevive.core.files import holding, sha256_of
from tfrevive.core.scratch import staged
from tfrevive.toolchain.space import require_space

SCRIPT = Path(__file__).with_name("install.sh")
_COMPRESSED = (".tar.gz", ".tgz")


def check_archive_name(file: Path) -> None:
    if file.exists() or file.is_symlink():
        cure = "Name a new file, such as tensorflow.tar, or remove that one first."
        raise BadInput(f"{file} exists, so it is left alone.", cure)
    if not file.parent.is_dir():
        raise BadInput(f"{file.parent} is not a folder.", "Make it, or name another file.")
    if file.suffix in (".zip", ".xz", ".bz2", ".zst", ".7z", ".sh"):
        raise BadInput(f"A bundle is a tar archive, not {file.suffix}.", "End its name in .tar")


def top_folder(file: Path) -> str:
    """What the archive unpacks to. It is never the archive's own name."""
    stem = re.sub(r"(\.tar|\.tar\.gz|\.tgz)$", "", file.name)
    return stem if stem.strip(".") and stem != file.name else "tf-revive-bundle"


def write_archive(files: Mapping[str, Path], file: Path) -> None:
    files, top = {SCRIPT.name: SCRIPT, **files}, top_folder(file)
    require_space(file.parent, sum(path.stat().st_size for path in files.values()), "The bundle")
    with holding(file.parent), step(f"Writing {file}"), staged(file) as new:
        # Another run can have taken the name since this one started.
        check_archive_name(file)
        sums = "".join(f"{sha256_of(path)}  {name}\n" for name, path in files.items()).encode()
        # What is in it is compressed already.
        packed = file.name.endswith(_COMPRESSED)
        with (
            tarfile.open(new, "w:gz", compresslevel=0) if packed else tarfile.open(new, "w") as tar
        ):
            for name, path in files.items():
                with path.open("rb") as stream:
                    member = tarfile.TarInfo(f"{top}/{name}")
                    member.size, member.mtime = path.stat().st_size, int(path.stat().st_mtime)
                    member.mode = 0o755 if path == SCRIPT else 0o644
                    tar.addfile(member, stream)
            member = tarfile.TarInfo(f"{top}/SHA256SUMS")
            member.size, member.mtime = len(sums), int(new.stat().st_mtime)
            tar.addfile(member, io.BytesIO(sums))
