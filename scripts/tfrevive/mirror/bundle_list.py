"""The file that tells a bundle's installer what to install."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from tfrevive.core.files import read_json, write_json

FORMAT = 1
LIST = "tf-revive-bundle.json"
PINNED = "pinned"
FILES = "files"
"""A mirror of the Python packages that pip chose."""
TOOLCHAINS = "toolchains/toolchains.toml"


@dataclass(frozen=True, kw_only=True)
class BundleList:
    ready: str | None
    """The name of a ready build, or else None, and then there is a `wheel`."""
    wheel: str | None
    target: str | None
    settings: Sequence[str]
    """With `target`, what the wheel is judged by. With no `target`, it is the machine."""
    capabilities: Sequence[str]
    march: str
    glibc: str
    avx: bool
    uses_card: bool
    """Whether the wheel has code for any."""
    packages: Sequence[str]
    kernel: bool


def write_list(folder: Path, content: BundleList) -> None:
    write_json(folder / LIST, {"format": FORMAT, **asdict(content)})


def read_list(folder: Path) -> BundleList:
    """A bundle is read by the tf-revive inside it, and only after its checksums have been."""
    values = read_json(folder / LIST)
    del values["format"]
    return BundleList(**values)
