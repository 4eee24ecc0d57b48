"""What stands between TensorFlow and a machine's system or cards, whichever route is taken."""

from collections.abc import Iterator

from packaging.version import Version

from tfrevive.core.errors import Finding, Severity
from tfrevive.machine.cards import (
    LOWEST_CAPABILITY,
    candidates,
    capability_of,
    is_kepler,
    is_usable,
    last_driver_of,
    model_of,
    within_reach,
)
from tfrevive.machine.described import Machine
from tfrevive.machine.profile import Card, Profile
from tfrevive.machine.typed_cards import list_ids
from tfrevive.plan.profile_rules import check_name

# NVIDIA's regular support for Kepler notebooks ended here, though 470 still lists their ids.
KEPLER_NOTEBOOK_DRIVER = 418
# Turing's. The open module needs a processor that earlier cards do not have.
LOWEST_FOR_OPEN_MODULE = Version("7.5")

_REAL_LINUX = "start Linux itself, from a second disk or beside Windows (dual boot)"
_WSL = (
    "For the CPU alone, or for a Pascal or later card (GTX 1050 and up), install WSL 2 with"
    " `wsl --install` and run `invoke doctor` there. A Maxwell card may work there too."
)
_KEPLER = f"WSL does not pass a Kepler card through: for one, {_REAL_LINUX}."


def obstacles(machine: Machine) -> list[Finding]:
    findings: list[Finding] = []
    # A card that cannot be used matters less beside one that can.
    severity: Severity = "warning" if machine.main_card else "error"
    for card in machine.profile.nvidia_cards:
        findings += check_name(card)
        if not (capability := capability_of(card)):
            findings.append(_unidentified(card, machine.profile, severity))
        elif not is_usable(capability):
            findings.append(_too_old(card, capability, severity))
        elif machine.profile.system == "Linux" and not machine.profile.wsl:
            findings += [*_driver_branch(card), *_kernel_module(card, capability, machine)]
    findings += [*_several_cards(machine), *_radeons(machine)]
    findings += wsl_findings(machine.profile, severity)
    assumed = any(finding.id == "cpu-unsettled" for finding in machine.findings)
    if machine.lacks_avx and machine.profile.architecture == "x86_64" and not assumed:
        cause = "The CPU has no AVX, so official wheels after 1.5 die with 'Illegal instruction'."
        cure = ""
        if "hypervisor" in machine.profile.cpu_flags:
            cure = "This is a virtual machine. If its host has AVX, pass the host's CPU through."
        findings.append(Finding("no-avx", "info", cause, cure))
    return list(dict.fromkeys(findings))


def _unidentified(card: Card, profile: Profile, severity: Severity) -> Finding:
    models = candidates(card)
    if card.name.endswith("..."):
        cause = f"nvidia-smi cut the name short, and '{card.name}' does not tell the card."
        cure = "`nvidia-smi -L` on that machine prints whole names. Give its output to --gpu."
        return Finding("cut-name", severity, cause, cure)
    if not models:
        cause = f"The {card.name} is not in the list of cards, and no driver gave its capability."
        cure = (
            "If it is new, install NVIDIA's driver and ask again, or add its capability to a"
            " profile. Cards before the GeForce 8 have no CUDA."
        )
        return Finding("unknown-card", severity, cause, cure)
    cause = "\n    ".join([f"'{card.name}' can be any of these:", *map(str, models)])
    cure = (
        f"`{list_ids(profile)}` on that machine shows the card's id. Give the id to --gpu, or"
        " write it as pci-id in the profile."
    )
    return Finding("ambiguous-card", severity, cause, cure)


def _too_old(card: Card, capability: str, severity: Severity) -> Finding:
    family = f" {model.chip.family}-generation" if (model := model_of(card)) else "n old"
    cause = (
        f"The {card.name} is a{family} card of capability {capability}. Every release of"
        f" TensorFlow, and cuDNN itself, needs at least {LOWEST_CAPABILITY}."
    )
    return Finding("card-too-old", severity, cause, "No build can change that.")


def _driver_branch(card: Card) -> Iterator[Finding]:
    if last := last_driver_of(card):
        model, cure = model_of(card), "Keep the system from upgrading the driver past it."
        if model and model.notebook and model.chip.family == "Kepler":
            cure += (
                f" Regular support for Kepler notebooks ended at {KEPLER_NOTEBOOK_DRIVER}, which"
                f" runs CUDA up to 10.1: try that if {last} refuses the card."
            )
        cause = f"Branch {last} of NVIDIA's driver is the last for the {card.name}."
        yield Finding("last-driver", "info", cause, cure)


def _kernel_module(card: Card, capability: str, machine: Machine) -> Iterator[Finding]:
    if card.kernel_driver == "nouveau":
        cause = f"The nouveau driver holds the {card.name}, and CUDA cannot work through it."
        cure = (
            "Install NVIDIA's driver, put `blacklist nouveau` in a file in /etc/modprobe.d,"
            " rebuild the initramfs and restart."
        )
        yield Finding("nouveau", "warning", cause, cure)
    elif card.kernel_driver not in (None, "nvidia"):
        cause = f"The {card.name} is held by {card.kernel_driver}, not by NVIDIA's driver."
        cure = (
            "If it is passed to a virtual machine, run `invoke doctor` there. Otherwise release it."
        )
        yield Finding("card-held", "warning", cause, cure)
    if machine.profile.open_module and Version(capability) < LOWEST_FOR_OPEN_MODULE:
        cause = f"NVIDIA's open kernel module is installed, and it cannot drive the {card.name}."
        cure = (
            "Install the proprietary module in its place, and restart. Its package has no 'open'"
            " in its name, and NVIDIA's installer calls it 'NVIDIA Proprietary'."
        )
        yield Finding("open-module", "warning", cause, cure)
    if machine.profile.secure_boot and not machine.profile.driver:
        cause = "Secure Boot is on, so the kernel will not load an unsigned NVIDIA module."
        cure = "Enrol the module's key with `mokutil --import`, or turn Secure Boot off."
        yield Finding("secure-boot", "warning", cause, cure)


def _several_cards(machine: Machine) -> Iterator[Finding]:
    numbers = {capability_of(card) for card in within_reach(machine.profile).nvidia_cards}
    if machine.main_card and len(set(filter(is_usable, numbers))) > 1:
        cause = (
            f"The cards differ, and this advice is for the oldest, the {machine.main_card.name}."
            " Beside a large GPU, TensorFlow skips one with fewer than 8 multiprocessors."
        )
        cure = (
            "Set TF_MIN_GPU_MULTIPROCESSOR_COUNT=1 to keep a small card. For the others alone,"
            " ask with --gpu NAME: an official wheel may fit."
        )
        yield Finding("mixed-cards", "info", cause, cure)


def _radeons(machine: Machine) -> Iterator[Finding]:
    if machine.main_card or machine.profile.spir_gpus:
        return
    for card in machine.profile.cards:
        if card.vendor == "amd" and (model := model_of(card)) and not model.chip.spir:
            cause = (
                f"The {card.name} is {model.chip.family}: outside the generations that"
                " ComputeCpp's TensorFlow was made for."
            )
            cure = "For a recent card, see whether AMD's ROCm and tensorflow-rocm list it."
            yield Finding("radeon-generation", "warning", cause, cure)
        elif card.vendor == "amd" and not candidates(card):
            cause = f"The {card.name} is not in the list of cards, so its generation is not known."
            yield Finding("unknown-card", "info", cause, "Check the name, or give its PCI id.")


def platform_finding(profile: Profile) -> Finding | None:
    if profile.architecture == "x86_64" and profile.system in ("Linux", "Darwin"):
        return None
    cause = f"No target is for {profile.system} on {profile.architecture}."
    cure = "Targets make wheels for x86-64 Linux and for Intel Macs."
    if (profile.system, profile.architecture) == ("Windows", "x86_64"):
        routes = [_KEPLER, _WSL] if any(map(is_kepler, profile.nvidia_cards)) else [_WSL, _KEPLER]
        ended = "The official GPU wheels for Windows itself ended with TensorFlow 2.10."
        cure = "\n  ".join([cure, *routes, ended])
    return Finding("platform", "error", cause, cure)


def wsl_findings(profile: Profile, severity: Severity) -> Iterator[Finding]:
    """`severity` is that of a card which cannot be used."""
    if not profile.wsl:
        return
    for card in profile.nvidia_cards:
        if is_kepler(card):
            cause = f"The {card.name} is a Kepler card, which WSL does not pass through to Linux."
            cure = f"To use it, {_REAL_LINUX}, and run `invoke doctor` there."
            yield Finding("wsl-kepler", severity, cause, cure)
        elif is_usable(capability := capability_of(card)):
            cause = "Under WSL, the driver is the one for Windows. Never install one inside WSL."
            yield Finding("wsl-driver", "info", cause)
            if capability and capability.startswith("5."):
                cause = f"The {card.name} is a Maxwell card. NVIDIA supports WSL from Pascal on."
                cure = f"If `nvidia-smi` under WSL does not list it, {_REAL_LINUX}."
                yield Finding("wsl-maxwell", "warning", cause, cure)
    if not profile.nvidia_cards:
        cause = "This is WSL, which can hide an NVIDIA card that the computer has."
        cure = (
            f"{_KEPLER} For a later card, update NVIDIA's driver in Windows, and check that"
            " `wsl -l -v` shows version 2."
        )
        yield Finding("wsl-no-card", "info", cause, cure)
