"""Reasons why the build's Python cannot start, or cannot have extensions compiled for it."""

import re
from collections.abc import Iterator

from tfrevive.catalog.model import Conda, Target
from tfrevive.core.findings import Finding
from tfrevive.machine.profile import Profile

PINNED_PYTHON = "Use the pinned Python, by leaving out --set python."
_ELSEWHERE = re.compile(r"#\s*include <(x86_64-linux-gnu/[^>]+)>")


def check_python(target: Target, machine: Profile) -> Iterator[Finding]:
    python, gcc = target.tools["python"], target.tools["host-gcc"]
    if target.release.downloads_python and "libcrypt.so.1" in machine.missing_libraries:
        cause = (
            f"{target.tools['tensorflow']} downloads a Python of its own, which cannot start"
            " without libcrypt.so.1. This system lacks it."
        )
        cure = "Install libxcrypt-compat (Fedora, RHEL, Arch) or libcrypt1 (Debian, openSUSE)."
        yield Finding("libcrypt", "error", cause, cure)
    if not python.found_headers:
        return
    config = python.found_headers / "pyconfig.h"
    if not (python.found_headers / "Python.h").is_file() or not config.is_file():
        cause = f"{python.own_path} cannot compile extensions: its C headers are not installed."
        cure = f"{PINNED_PYTHON} Or install its headers (python3-dev, python3-devel)."
        yield Finding("python-headers", "error", cause, cure)
    elif isinstance(gcc.source, Conda) and (
        other := _ELSEWHERE.search(config.read_text("utf-8", "replace"))
    ):
        cause = (
            f"{python.own_path} cannot compile extensions with {gcc}: its headers need"
            f" /usr/include/{other[1]}, and that compiler does not look in /usr/include."
        )
        cure = f"{PINNED_PYTHON} Or use the system's compiler: --set host-gcc=/usr/bin/gcc"
        yield Finding("python-headers", "error", cause, cure)
