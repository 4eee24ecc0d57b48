"""tf-revive itself and what it needs, so that a machine with no network can start."""

import sys
import zipfile
from importlib.metadata import distribution
from pathlib import Path

from tfrevive.catalog.model import Own, Tool
from tfrevive.core.files import sha256_of
from tfrevive.core.folders import PACKAGE, PROJECT, Cache
from tfrevive.mirror.old_glibc import limit_pip
from tfrevive.runtime.distributions import record_row
from tfrevive.runtime.virtualenv import make_virtualenv, pip
from tfrevive.toolchain.sources import Sources

# Some of the packages are compiled for one Python.
REQUIREMENTS = f"tf-revive-python{sys.version_info.major}.{sys.version_info.minor}.txt"
_PROJECT_FILES = ("tasks.py", "noxfile.py", "toolchains.toml", "locks/*.toml")
_WHEEL = b"Wheel-Version: 1.0\nGenerator: tf-revive\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_packages(folder: Path, cache: Cache, sources: Sources, glibc: str) -> list[Path]:
    """The wheels, and a requirements file that makes pip check each."""
    python = Tool(kind="python", label=sys.executable, source=Own(Path(sys.executable)))
    venv, wheels, log = folder / "venv", folder / "wheels", cache.work / "fetch-packages.log"
    make_virtualenv(python, cache.tools, venv, log)
    limit_pip(venv, glibc)
    pip(venv, "wheel", ["--wheel-dir", wheels, own_wheel(folder)], sources, log)
    files = sorted(wheels.iterdir())
    lines = (f"{'=='.join(f.name.split('-')[:2])} --hash=sha256:{sha256_of(f)}\n" for f in files)
    (folder / REQUIREMENTS).write_text("".join(lines))
    return [*files, folder / REQUIREMENTS]


def own_wheel(folder: Path) -> Path:
    """Packed from the files that are running: an installed tf-revive has nothing to build from."""
    installed = distribution("tf-revive")
    name, files = f"tf_revive-{installed.version}", _own_files()
    members = {path: file.read_bytes() for path, file in files.items()}
    members[f"{name}.dist-info/WHEEL"] = _WHEEL
    licences = (f"licenses/{it}" for it in installed.metadata.get_all("License-File", ()))
    for part in ("METADATA", "entry_points.txt", *licences):
        members[f"{name}.dist-info/{part}"] = (installed.read_text(part) or "").encode()
    rows = [record_row(path, data) for path, data in members.items()]
    members[f"{name}.dist-info/RECORD"] = "".join([*rows, f"{name}.dist-info/RECORD,,\n"]).encode()
    with zipfile.ZipFile(wheel := folder / f"{name}-py3-none-any.whl", "w") as archive:
        for path, data in members.items():
            member = zipfile.ZipInfo(path)
            runs = path in files and files[path].stat().st_mode & 0o100
            member.external_attr = (0o100755 if runs else 0o100644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return wheel


def _own_files() -> dict[str, Path]:
    found = {f"tfrevive/{file.relative_to(PACKAGE)}": file for file in PACKAGE.rglob("*")}
    for file in (file for pattern in _PROJECT_FILES for file in PROJECT.glob(pattern)):
        found[f"tfrevive/project/{file.relative_to(PROJECT)}"] = file
    return {
        n: file for n, file in sorted(found.items()) if file.is_file() and file.suffix != ".pyc"
    }
