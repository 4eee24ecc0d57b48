"""Where downloads may come from: --mirror, with the list that vouches for it, and --offline."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from tfrevive.core.console import say
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import read_json, sha256_of
from tfrevive.core.folders import user_path

FORMAT = 1
MANIFEST = "tf-revive-mirror.json"
LARGEST_MANIFEST = 16 << 20


@dataclass(frozen=True)
class Sources:
    mirror: Path | str | None = None
    """A folder or an address that holds the files side by side. Tried first."""
    offline: bool = False
    """Never try a file's own address."""

    @classmethod
    def parse(cls, mirror: str | None, offline: bool) -> "Sources":
        if not mirror:
            return cls(None, offline)
        if match := re.fullmatch(r"(?is)(https?)://([^/].*)", mirror.strip()):
            return cls(_address(match[1].lower(), match[2]), offline)
        folder = user_path(unquote(mirror[7:]) if mirror.lower().startswith("file://") else mirror)
        if not folder.is_dir():
            cure = "Give a folder that holds the files, or an address that starts with https://"
            # What could hold a password is not repeated.
            shown = "what it names" if re.search(r"(?s):.*@", mirror) else folder
            raise BadInput(f"--mirror: {shown} is not a folder.", cure)
        return cls(folder, offline)

    @property
    def folder(self) -> Path | None:
        return self.mirror if isinstance(self.mirror, Path) else None


def _address(scheme: str, rest: str) -> str:
    login, at, place = rest.rpartition("@")
    if ":" in login and re.search(r"[/?#\\]", login):
        raise BadInput(
            "--mirror is not an address that can be used.",
            "In a password, write / as %2F, ? as %3F, # as %23 and \\ as %5C."
            " In a path, write @ as %40.",
        )
    return f"{scheme}://{quote(login, safe=':%/')}{at}{place}".rstrip("/")


def require_safe_address(url: str) -> None:
    """Without either TLS or a checksum, anyone on the way could send another file."""
    if re.match(r"(?i)(\w+\+)?(http|ftp)://", url) and not re.search("[#&]sha256=", url):
        host = urlsplit(url).hostname or ""
        if not re.fullmatch(r"localhost|127(\.\d+){3}|::1", host):
            raise BadInput(
                f"Nothing would show that the file from {host} is the one that you mean.",
                "Use an address that starts with https://, or add #sha256= and its checksum.",
            )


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
        "Copy it again from the original. Or remove it, and run `invoke fetch` to make a new one.",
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
            cure = (
                "Copy them again from the original, or run `invoke fetch` where there is a network."
            )
            raise ReviveError(cause, cure)
        say(f"    warning: {cause} They are not used.")
    return {file: checksum for file, checksum in found.items() if file.name not in damaged}
