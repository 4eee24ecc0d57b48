"""Gets a wheel's requirements as wheels, so that installing them needs no index and no compiler."""

from collections.abc import Sequence
from pathlib import Path

from tfrevive.catalog.model import Tool
from tfrevive.catalog.pin import Pin
from tfrevive.core.folders import Cache
from tfrevive.mirror.old_glibc import limit_pip, require_portable
from tfrevive.plan.profile_rules import SYSROOT_GLIBC
from tfrevive.runtime.additions import KERNEL_PACKAGE
from tfrevive.runtime.needs import DISTRIBUTIONS
from tfrevive.runtime.package_lock import locked_arguments
from tfrevive.runtime.virtualenv import make_virtualenv, pip
from tfrevive.toolchain.mirror_list import verified_wheels
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources

# For `install --kernel`, and for a later `fetch`.
_ALWAYS = (KERNEL_PACKAGE, "wheel")


def package_wheels(
    python: Tool,
    wanted: Sequence[str],
    folder: Path,
    cache: Cache,
    sources: Sources,
    glibc: str = SYSROOT_GLIBC,
    locked: Sequence[Pin] = (),
) -> list[Path]:
    """`wanted` are arguments for pip. The `locked` files come too, whatever it chooses."""
    provide([python], cache, sources)
    venv, wheels, log = folder / "venv", folder / "wheels", cache.work / "fetch-packages.log"
    make_virtualenv(python, cache.tools, venv, log)
    pip(venv, "install", ["wheel"], sources, log)
    if locked:
        pip(venv, "download", ["--dest", wheels, *locked_arguments(locked, folder)], sources, log)
    limit_pip(venv, glibc)
    inherited: list[Path] = []
    rest = [text for text in wanted if not text.startswith("tensorflow==")]
    if sources.offline and len(rest) < len(wanted):
        # No mirror holds the official wheel that would say which of its packages are needed.
        wanted, inherited = rest, list(verified_wheels(sources))
    pip(venv, "wheel", ["--wheel-dir", wheels, *wanted, *_ALWAYS], sources, log)
    found = [*inherited, *wheels.iterdir()]
    packages = [file for file in found if file.name.split("-")[0] not in DISTRIBUTIONS]
    given = {Path(text).name for text in wanted} | {file.name for file in inherited}
    require_portable((file for file in packages if file.name not in given), glibc)
    return packages
