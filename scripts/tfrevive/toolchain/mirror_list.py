"""Reads a mirror's list of files, which is all that vouches for its Python packages."""

from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import read_json, sha256_of
from tfrevive.toolchain.sources import Sources

FORMAT = 1
MANIFEST = "tf-revive-mirror.json"
LARGEST_MANIFEST = 16 << 20


def listed_in(mirror: Path) -> dict[str, str]:
    """The sha256 of each file, by name. A folder with no list has none."""
    if not (file := mirror / MANIFEST).exists():
        return {}
    match read_json(file) if file.stat().st_size <= LARGEST_MANIFEST else None:
        case {"format": 1, "files": dict(files)}:
            return {name: str(checksum).strip().lower() for name, checksum in files.items()}
        case {"format": int(number)} if number > FORMAT:
            cause = f"{mirror} has format {number}; this release reads format {FORMAT}."
            raise BadInput(cause, "Upgrade tf-revive, or name another folder.")
    raise BadInput(
        f"{file} is damaged, or is over the 16 MiB limit.",
        "Copy it again from the original. Or remove it, and run `fetch` to make a new one.",
    )


def verified_wheels(sources: Sources) -> dict[Path, str]:
    """The mirror's wheels that match its list, with their checksums."""
    if not (mirror := sources.folder):
        return {}
    listed, wheels = listed_in(mirror), sorted(filter(Path.is_file, mirror.glob("*.whl")))
    if unlisted := [file.name for file in wheels if file.name not in listed]:
        say(f"    Not in {MANIFEST}, and so not offered to pip: {', '.join(unlisted)}")
    found = {file: sha256_of(file) for file in wheels if file.name in listed}
    if damaged := [file.name for file, checksum in found.items() if checksum != listed[file.name]]:
        cause = f"These files in {mirror} differ from its list: {', '.join(damaged)}."
        if sources.offline:
            cure = "Copy them again from the original, or run `fetch` where there is a network."
            raise ReviveError(cause, cure)
        say(f"    warning: {cause} They are not used.")
    return {file: checksum for file, checksum in found.items() if file.name not in damaged}
