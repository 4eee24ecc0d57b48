"""Opens an environment or a conda package, for `audit`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfrevive.core.cache import in_use
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import fingerprint, locked, read_json
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import scratch
from tfrevive.package.contents import Contents
from tfrevive.package.reading import package_folders, read_installed
from tfrevive.runtime.environment import SHARED_PACKAGES
from tfrevive.runtime.installation import MARKER


def is_installation(path: Path) -> bool:
    is_package = path.name.endswith((".conda", ".tar.bz2")) and path.is_file()
    return is_package or bool(package_folders(path) or package_folders(path / "venv"))


def read_installation(path: Path, cache: Cache) -> tuple[Contents, tuple[Path, ...]]:
    """Its TensorFlow, and the folders that hold its CUDA libraries."""
    if path.is_file():
        with _unpacked(path, cache) as prefix:
            return read_installed(path, package_folders(prefix)), ()
    packages = package_folders(path) or package_folders(path / "venv")
    pointers = filter(Path.is_file, [folder / SHARED_PACKAGES for folder in packages])
    packages += [Path(file.read_text("utf-8").strip()) for file in pointers]
    folders = [
        path / "lib",
        *(library for folder in packages for library in folder.glob("nvidia/*/lib")),
    ]
    match read_json(path / MARKER):
        case {"libraries": list(recorded)}:
            folders += map(Path, map(str, recorded))
    with_cuda = (folder for folder in folders if any(folder.glob("libcu*.so*")))
    return read_installed(path, packages), tuple(with_cuda)


@contextmanager
def _unpacked(package: Path, cache: Cache) -> Iterator[Path]:
    # Importing rattler would slow the audit of a wheel.
    from tfrevive.toolchain.conda import link

    place = cache.work / f"audit-{fingerprint(package)}"
    with in_use(cache), locked(place), scratch(place) as folder:
        try:
            link([package], folder / "prefix", folder / "prefix", folder / "scratch")
        except ReviveError as error:
            cause = f"{package} cannot be unpacked as a conda package.\n{error.cause}"
            raise BadInput(cause, "Download it again, and keep its name.") from error
        yield folder / "prefix"
