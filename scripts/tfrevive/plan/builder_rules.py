"""Reasons why a build cannot be done on this machine, with this Python, or in these folders."""

import re
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import Conda, Own, Target
from tfrevive.core.errors import Finding, suggest
from tfrevive.machine.march import march_names
from tfrevive.machine.profile import Profile
from tfrevive.plan.layout import Layout
from tfrevive.plan.profile_rules import check_cpu_floor

OLDEST_GLIBC = Version("2.17")
# conda packages leave 255 bytes for their own path, and a #! line has 127 on old kernels.
LONGEST_CACHE_PATH = 80
MEMORY_FLOOR_MB = 4000

PINNED_PYTHON = "Use the pinned Python, by leaving out --set python."
_ELSEWHERE = re.compile(r"#\s*include <(x86_64-linux-gnu/[^>]+)>")


def check_builder(layout: Layout, machine: Profile) -> list[Finding]:
    return [
        *_machine(layout.target, machine),
        *check_cache_path(layout.cache.root),
        *_own_paths(layout.target),
        *check_python(layout.target, machine),
    ]


def check_cache_path(root: Path) -> Iterator[Finding]:
    cure = "Set TF_REVIVE_HOME to a short path of letters, digits and . _ - only."
    if odd := _odd_character(root):
        cause = f"The cache path {root} contains {odd!r}, which TensorFlow's scripts cannot take."
        yield Finding("cache-path", "error", cause, cure)
    elif len(str(root)) > LONGEST_CACHE_PATH:
        cause = f"The cache path {root} is longer than {LONGEST_CACHE_PATH} characters."
        yield Finding("cache-path", "error", cause, cure)


def _odd_character(path: Path) -> str | None:
    """Paths are pasted, unquoted, into shell commands, comma lists and Starlark."""
    match = re.search(r"[^\w./+@-]", str(path), re.ASCII)
    return match[0] if match else None


def _own_paths(target: Target) -> Iterator[Finding]:
    for key, tool in target.tools.items():
        # Source code is copied, so its own path reaches no script.
        in_place = isinstance(tool.source, Own) and tool.kind not in ("tensorflow", "repository")
        if in_place and (odd := _odd_character(tool.own_path or Path())):
            cause = f"The path of {key} contains {odd!r}, which TensorFlow's scripts cannot take."
            cure = f"Move {tool.own_path} to a path of letters, digits and . _ - only."
            yield Finding("tool-path", "error", cause, cure)


def check_system(target: Target, machine: Profile) -> Iterator[Finding]:
    if (machine.system, machine.architecture) != (target.system, "x86_64"):
        cause = (
            f"This is {machine.system} on {machine.architecture}, and {target.name} is built on"
            f" {target.system} on x86_64."
        )
        cure = "Build on such a machine. To see its plan here, pass its --profile."
        yield Finding("platform", "error", cause, cure)
    elif target.system == "Linux" and Version(machine.glibc or "0") < OLDEST_GLIBC:
        cause = f"The tools need glibc {OLDEST_GLIBC}; this system has {machine.glibc or 'none'}."
        yield Finding("glibc", "error", cause, "Build on a newer system, or in a container of one.")


def _machine(target: Target, machine: Profile) -> Iterator[Finding]:
    yield from (found := list(check_system(target, machine)))
    if any(finding.id == "platform" for finding in found):
        return
    if machine.missing_programs:
        cause = f"The build calls programs that are missing: {', '.join(machine.missing_programs)}."
        yield Finding("host-programs", "error", cause, "Install them with the system's packages.")
    # The build runs some of what it compiles.
    yield from check_cpu_floor(target, machine)
    gcc = target.tools["host-gcc"]
    if (
        gcc.glibcxx
        and gcc.system == machine.system
        and Version(machine.glibcxx or "0") < Version(gcc.glibcxx)
    ):
        yield Finding(
            "libstdcxx",
            "error",
            f"Programs made by {gcc} can need GLIBCXX_{gcc.glibcxx}, and the build runs them;"
            f" the system's libstdc++ ends at {machine.glibcxx or 'nothing'}.",
            "Install a newer libstdc++ package, or use the system's compiler:"
            " --set host-gcc=/usr/bin/gcc",
        )
    if machine.memory_mb < MEMORY_FLOOR_MB:
        cause = f"There are {machine.memory_mb} MB of memory; Bazel and one compiler can need more."
        yield Finding("memory", "warning", cause, "Add swap space before a long build.")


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


def check_march(target: Target) -> Iterator[Finding]:
    """Only a warning, since a later compiler of the user's own knows more names."""
    if target.march not in march_names():
        cause = f"'{target.march}' is not a CPU name that GCC 12 knows."
        yield Finding("march-unknown", "warning", cause, suggest(target.march, march_names()))
