"""Where things live: the cache, and the files that ship with the package."""

import os
from dataclasses import dataclass
from pathlib import Path

import platformdirs

PACKAGE = Path(__file__).resolve().parent.parent
# Holds tasks.py, noxfile.py and the catalogue: inside the package once installed.
PROJECT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent.parent
PINS = PROJECT / "pins"
# Where caches of format 1 marked their downloads.
FETCHED = ".fetched"
TAG = "CACHEDIR.TAG"


def user_path(text: str, base: Path = Path()) -> Path:
    """A path as typed. Shells leave the tilde in --flag=~/file alone."""
    return Path(os.path.abspath(base / os.path.expanduser(text)))


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def default(cls) -> "Cache":
        home = os.environ.get("TF_REVIVE_HOME") or platformdirs.user_cache_dir("tf-revive")
        # Bazel rejects headers that the compiler reaches through a symbolic link.
        return cls(user_path(home).resolve())

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    @property
    def tools(self) -> Path:
        return self.root / "tools"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def bazel_downloads(self) -> Path:
        return self.root / "bazel-downloads"

    @property
    def bazel_results(self) -> Path:
        return self.root / "bazel-results"

    @property
    def wheels(self) -> Path:
        """What `install` and `bundle` have built. It can have taken a day, so it is no cache."""
        return self.root / "wheels"

    @property
    def folders(self) -> tuple[Path, ...]:
        return self.downloads, self.tools, self.work, self.bazel_downloads, self.bazel_results
