"""Reads this computer: quickly, or with its cards and drivers, which can take seconds."""

import ctypes
import os
import platform
import re
import shutil
from dataclasses import replace
from pathlib import Path

from tfrevive.core.errors import Finding
from tfrevive.core.process import SYSTEM_PATH, clean_environment, run
from tfrevive.machine.linux_devices import has_open_module, opencl_devices, survey_cards
from tfrevive.machine.macos import mac_cards, with_mac_details
from tfrevive.machine.profile import Profile
from tfrevive.machine.queries import file_text
from tfrevive.machine.resources import ROOT, available_memory, usable_cores, usable_memory

# What every release's scripts call without checking. The rehearsal looks for the rest.
HOST_PROGRAMS = (
    *("/bin/bash", "/usr/bin/env", "which", "find", "sed", "grep", "awk", "xargs"),
    *("cp", "readlink", "mktemp", "tar", "gzip", "ldconfig"),
)
# What a program that some release downloads is linked against, and not every system has.
HOST_LIBRARIES = ("libcrypt.so.1",)

KERNEL_RELEASE = "proc/sys/kernel/osrelease"
SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


def this_machine() -> Profile:
    system = platform.system()
    if system == "Windows":
        return windows_machine()
    cpuinfo = file_text(Path("/proc/cpuinfo"))
    library, version = platform.libc_ver()
    libraries = _system_libraries()
    libstdcxx = _library_in(libraries, "libstdc++.so.6")
    profile = Profile(
        system=system,
        architecture=platform.machine(),
        glibc=version if library == "glibc" else None,
        glibcxx=newest_glibcxx(libstdcxx) if libstdcxx else None,
        cpu=_cpu_field(cpuinfo, "model name") or None,
        cpu_flags=frozenset(_cpu_field(cpuinfo, "flags").split()),
        cores=usable_cores(),
        memory_mb=usable_memory() >> 20,
        available_mb=available_memory() >> 20,
        missing_programs=tuple(
            name
            for name in HOST_PROGRAMS
            if not shutil.which(name, path=SYSTEM_PATH) and (name, system) != ("ldconfig", "Darwin")
        ),
        missing_libraries=tuple(
            name for name in HOST_LIBRARIES if libraries and not _library_in(libraries, name)
        ),
    )
    return with_mac_details(profile) if system == "Darwin" else profile


def _cpu_field(cpuinfo: str, name: str) -> str:
    match = re.search(rf"^{name}\s*:(.*)", cpuinfo, re.MULTILINE)
    return " ".join(match[1].split()) if match else ""


def system_library(name: str) -> Path | None:
    """The file that a program with no RPATH and no LD_LIBRARY_PATH would load."""
    return _library_in(_system_libraries(), name)


def _system_libraries() -> str:
    ldconfig = shutil.which("ldconfig", path=SYSTEM_PATH)
    return run([ldconfig, "-p"], env=clean_environment(), keep=None).output if ldconfig else ""


def _library_in(listing: str, name: str) -> Path | None:
    match = re.search(rf"^\s*{re.escape(name)} \(.*x86-64.*\) => (.+)$", listing, re.MULTILINE)
    return Path(match[1]) if match and os.path.exists(match[1]) else None


def newest_glibcxx(library: Path) -> str | None:
    numbers = re.findall(rb"\0GLIBCXX_3\.4\.(\d+)(?=\0)", library.read_bytes())
    return f"3.4.{max(map(int, numbers))}" if numbers else None


def windows_machine() -> Profile:
    """Its CPU's flags and its cards are left unknown. This has never run on Windows."""
    architecture = platform.machine().lower()
    return Profile(
        system="Windows",
        architecture="x86_64" if architecture == "amd64" else architecture,
        glibc=None,
        glibcxx=None,
        cpu=os.environ.get("PROCESSOR_IDENTIFIER"),
        cpu_flags=frozenset(),
        cores=os.cpu_count() or 1,
        memory_mb=max(_memory() >> 20, 1),
    )


def _memory() -> int:
    # MEMORYSTATUSEX is eight 64-bit words. The first holds its size, the second the memory's.
    status = (ctypes.c_uint64 * 8)(64)
    vars(ctypes)["windll"].kernel32.GlobalMemoryStatusEx(status)
    return int(status[1])


def examine(root: Path = ROOT) -> tuple[Profile, list[Finding]]:
    """The Profile with its cards and drivers, and a finding for whatever would not answer."""
    profile = this_machine()
    if profile.system == "Windows":
        cause = "On Windows, neither the cards nor the CPU's flags are examined."
        cure = "To ask what Linux would allow there: `invoke doctor --gpu CARD --cpu PROCESSOR`"
        return profile, [Finding("not-examined", "info", cause, cure)]
    if profile.system == "Darwin":
        cards, findings = mac_cards()
        return replace(profile, cards=tuple(cards)), findings
    cards, driver, findings = survey_cards(root)
    devices, more = opencl_devices(matters=any(card.vendor == "amd" for card in cards))
    # The variable is four bytes of attributes, then the value.
    variable = file_text(root / SECURE_BOOT)
    return replace(
        profile,
        cards=tuple(cards),
        driver=driver,
        open_module=any(card.vendor == "nvidia" for card in cards) and has_open_module(root),
        secure_boot=variable.endswith("\x01") if variable else None,
        wsl=bool(re.search("(?i)microsoft|wsl", file_text(root / KERNEL_RELEASE))),
        opencl=devices,
    ), [*findings, *more]
