"""Writes the locks of the ready routes' Python packages. `nox -s lock_packages` runs it."""

import argparse

from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.locks import Pin, lock_text
from tfrevive.catalog.model import Catalog, Ready
from tfrevive.core.cache import in_use
from tfrevive.core.console import say, step
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import locked, sha256_of, write_atomically
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import scratch
from tfrevive.mirror.packages import limit_pip
from tfrevive.runtime.packages import lock_specs
from tfrevive.runtime.virtualenv import make_virtualenv, pip
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.single_file import obtain_wheel
from tfrevive.toolchain.sources import Sources


def lock_packages(catalog: Catalog, ready: Ready, cache: Cache) -> None:
    """The route's own pip chooses them, for the oldest glibc that the route serves."""
    specs, sources = lock_specs(catalog, ready), Sources()
    place, log = cache.work / "lock-packages", cache.work / "fetch-packages.log"
    with step(f"Locking {ready.lock.stem}"), in_use(cache), locked(place), scratch(place) as folder:
        provide([ready.python], cache, sources)
        make_virtualenv(ready.python, cache.tools, venv := folder / "venv", log)
        limit_pip(venv, ready.glibc)
        wanted = [obtain_wheel(ready.wheel, cache, sources), *specs[1:]] if ready.wheel else specs
        options = ["--only-binary=:all:", "--dest", str(wheels := folder / "wheels")]
        pip(venv, "download", [*options, *wanted], sources, log)
        # setuptools comes with the pinned Python.
        files = (
            wheel
            for wheel in wheels.iterdir()
            if not wheel.name.startswith(("setuptools-", *specs[:1]))
        )
        pins = [
            Pin(
                file=file.name,
                sha256=sha256_of(file),
                checksum_from="computed",
                size=file.stat().st_size,
            )
            for file in files
        ]
        write_atomically(ready.lock, lock_text(specs, pins, "lock_packages").encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="such as official-2.14; default: all with no lock")
    names, catalog = parser.parse_args().names, load_catalog()
    for name in names:
        if name not in catalog.ready:
            parser.error(f"There is no ready route '{name}'.")
    for ready in catalog.ready.values():
        wanted = ready.name in names if names else not ready.lock.exists()
        if wanted and lock_specs(catalog, ready):
            try:
                lock_packages(catalog, ready, Cache.default())
            except ReviveError as error:
                # Up to 2.1, TensorFlow needs a gast that is published only as source.
                if names:
                    raise
                say(f"{ready.name} is left without a lock. {error.cause}")


if __name__ == "__main__":
    main()
