"""Fetches and unpacks the pinned files that the real builds are assembled from."""

import subprocess
import sys
import zipfile
from dataclasses import dataclass
from typing import Literal

from tests.integration.parts import apt, part, pip_download, sh
from tests.support.needs import missing
from tfrevive.core.files import remove_tree, sha256_of


@dataclass(frozen=True)
class Source:
    """One file in a registry. Each checksum was computed from the file itself."""

    kind: Literal["debian-source", "debian-binary", "wheel", "sdist"]
    package: str
    version: str
    sha256: str
    suite: str = "bookworm"


def downloaded(source):
    def make(folder):
        (offered := folder / "offered").mkdir()
        _ask_registry(source, offered)
        files = [file for file in offered.iterdir() if file.is_file()]
        pinned = next((file for file in files if sha256_of(file) == source.sha256), None)
        if not pinned:
            got = ", ".join(file.name for file in files) or "nothing"
            missing(f"{source.package} {source.version} is no longer on offer; got {got}")
        pinned.rename(folder / pinned.name)
        remove_tree(offered)

    (file,) = part(f"{source.package}-{source.sha256[:12]}", make).iterdir()
    return file


def _ask_registry(source, folder):
    pin = f"{source.package}=={source.version}"
    if source.kind == "debian-source":
        # The status is no guide: a mirror can lack the package's other files, which are not needed.
        options = ("--download-only", "--tar-only", "--only-source", source.package)
        command = [*apt(source.suite, sources=True), "source", *options]
        subprocess.run(command, cwd=folder, capture_output=True)
    elif source.kind == "debian-binary":
        sh(*apt(source.suite), "download", source.package, cwd=folder)
    elif source.kind == "wheel":
        pip_download(folder, pin, "--python-version=3.11")
    else:
        # pip runs an sdist's setup.py even to download it, and old ones import pkg_resources.
        pip = [folder / "venv/bin/python", "-m", "pip"]
        sh(sys.executable, "-m", "venv", folder / "venv")
        sh(*pip, "install", "setuptools==69.5.1", "wheel==0.43.0")
        options = ("--no-deps", "--no-build-isolation", f"--no-binary={source.package}")
        sh(*pip, "download", *options, pin, cwd=folder)


def unpack(source, wanted, folder):
    """Unpacks the `wanted` paths, or everything, without a tar archive's top folder."""
    file = downloaded(source)
    if source.kind == "debian-binary":
        sh("dpkg-deb", "-x", file, folder)
    elif source.kind == "wheel":
        with zipfile.ZipFile(file) as wheel:
            wheel.extractall(folder, [n for n in wheel.namelist() if n.startswith(tuple(wanted))])
    else:
        options = ("--no-same-owner", "--strip-components=1", "--no-wildcards-match-slash")
        members = (f"*/{path}" for path in wanted if path)
        sh("tar", "xf", file, "-C", folder, *options, "--wildcards", *members)
