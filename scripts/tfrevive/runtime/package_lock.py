"""The Python packages of a ready route, each with its version and its checksum."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from tfrevive.catalog.locks import read_lock
from tfrevive.catalog.model import Catalog, Ready
from tfrevive.catalog.pin import Pin
from tfrevive.core.table import read_toml
from tfrevive.runtime.needs import gpu_pins_for, pins_for, wheel_name
from tfrevive.toolchain.mirror_list import listed_in
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.subject import Subject


def lock_specs(catalog: Catalog, ready: Ready) -> list[str]:
    """What pip is asked for. The first is the wheel's name, unless conda supplies TensorFlow."""
    release = Version(ready.tensorflow.version)
    for_card = gpu_pins_for(catalog, release) if ready.cuda else []
    return [ready.wheel.file, *pins_for(catalog, release), *for_card] if ready.wheel else for_card


def locked_packages(subject: Subject, sources: Sources) -> Sequence[Pin]:
    """A retargeted wheel shares the lock of the wheel that it was made from."""
    name = wheel_name(subject)
    made_from = f"{name.distribution}-{name.version.public}-{name.tag}.whl"
    routes = subject.catalog.ready.values() if subject.target.retargets else ()
    alike = (it for it in routes if it.wheel and it.wheel.file == made_from)
    if not (ready := subject.ready or next(alike, None)) or not ready.lock.exists():
        return ()
    # The user's own catalogue can ask for other packages.
    if read_toml(ready.lock).texts("specs") != tuple(specs := lock_specs(subject.catalog, ready)):
        return ()
    pins = read_lock(ready.lock, specs)
    # A mirror that an earlier release filled has other versions, and its own list of checksums.
    if sources.offline and sources.folder:
        return pins if listed_in(sources.folder).keys() >= {pin.file for pin in pins} else ()
    return pins


def package_of(pin: Pin) -> tuple[str, str]:
    """Its name and its version."""
    name, version = pin.file.split("-")[:2]
    return canonicalize_name(name), version


def locked_arguments(pins: Iterable[Pin], folder: Path) -> list[str | Path]:
    """What makes pip take these very files, and nothing else."""
    lines = (f"{'=='.join(package_of(pin))} --hash=sha256:{pin.sha256}\n" for pin in pins)
    (file := folder / "locked.txt").write_text("".join(lines))
    return ["--no-deps", "--require-hashes", "--only-binary=:all:", "--requirement", file]
