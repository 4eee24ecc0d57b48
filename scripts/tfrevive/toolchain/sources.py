"""Where downloads may come from: the meaning of --mirror and --offline."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from tfrevive.core.errors import BadInput
from tfrevive.core.folders import user_path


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
