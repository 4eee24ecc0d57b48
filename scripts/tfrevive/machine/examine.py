"""The full examination of this computer. It asks drivers, so it can take seconds."""

import re
from dataclasses import replace
from pathlib import Path

from tfrevive.core.findings import Finding
from tfrevive.machine.detect import this_machine
from tfrevive.machine.linux_devices import has_open_module, opencl_devices, survey_cards
from tfrevive.machine.macos import mac_cards
from tfrevive.machine.profile import Profile
from tfrevive.machine.queries import file_text
from tfrevive.machine.resources import ROOT

KERNEL_RELEASE = "proc/sys/kernel/osrelease"
SECURE_BOOT = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"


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
