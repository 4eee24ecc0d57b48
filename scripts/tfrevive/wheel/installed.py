"""Reads a TensorFlow that lies unpacked: in an environment, or as a conda package's files."""

from collections.abc import Collection, Iterable
from pathlib import Path

from packaging.version import InvalidVersion, Version

from tfrevive.core.errors import BadInput
from tfrevive.core.files import listing
from tfrevive.wheel.contents import Contents, WheelName
from tfrevive.wheel.reading import LIBRARY, NOTICE, compiler_in, least_cudnn, read_contents

# The names under which a package supplies TensorFlow.
TENSORFLOWS = ("tensorflow", "tensorflow_gpu", "tensorflow_cpu")
# The end of the version under which the other names are installed.
OTHER_NAME = "+tf.revive"
_TREES = ("tensorflow", "tensorflow_core")
_CONDA_METADATA = ("conda-meta/tensorflow-base-*.json", "info/index.json")


def package_folders(prefix: Path) -> list[Path]:
    """Its site-packages. conda has several names for the one folder."""
    return sorted({path.resolve() for path in prefix.glob("lib/python*/site-packages")})


def read_installed(path: Path, folders: Iterable[Path]) -> Contents:
    """The TensorFlow in the first of the package folders that has one. It is called `path`."""
    for packages in folders:
        for about in (it for n in TENSORFLOWS for it in packages.glob(f"{n}-*.dist-info")):
            trees = [it for it in (packages / name for name in _TREES) if it.is_dir()]
            if about.stem.endswith(OTHER_NAME) or not trees:
                continue
            files = [tree / name for tree in trees for name in sorted(listing(tree))]
            return installed_contents(path, about, files)
    cure = "Give a wheel, a conda package of TensorFlow, or an environment that has TensorFlow."
    raise BadInput(f"{path} holds no TensorFlow.", cure)


def installed_contents(path: Path, about: Path, files: Collection[Path]) -> Contents:
    """`about` is the package's .dist-info."""
    libraries = (read_contents(file) for file in files if LIBRARY.search(file.name))
    config = next((file for file in files if file.name == "cuda_config.h"), None)
    return Contents(
        path,
        [binary for library in libraries for binary in library.binaries],
        _name(about),
        _text(config) if config else "",
        least_cudnn=conda_cudnn(about) or least_cudnn(_text(about / "METADATA")),
        ptx_compiler=compiler_in("".join(map(_text, about.glob(NOTICE)))),
    )


def conda_cudnn(file: Path) -> Version | None:
    """The oldest cuDNN that is allowed by the conda package that `file` came in."""
    folder = next((it for it in file.parents if it.name == "site-packages"), None)
    prefixes = folder.parents[2:3] if folder else ()
    found = (it for prefix in prefixes for name in _CONDA_METADATA for it in prefix.glob(name))
    return least_cudnn("".join(map(_text, found)))


def _name(about: Path) -> WheelName:
    distribution, _, version = about.stem.partition("-")
    python = "cp" + about.parents[1].name.removeprefix("python").replace(".", "")
    try:
        return WheelName(distribution, Version(version), f"{python}-{python}-linux_x86_64")
    except InvalidVersion as error:
        raise BadInput(f"{about} does not name a version.", "Install TensorFlow again.") from error


def _text(file: Path) -> str:
    return file.read_text("utf-8", "replace")
