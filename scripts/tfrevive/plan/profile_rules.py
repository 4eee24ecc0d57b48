"""What to build for a profiled machine, and reasons why a wheel would not run on it."""

from collections.abc import Iterable, Iterator

from packaging.version import Version

from tfrevive.catalog.model import Catalog, Own, Target
from tfrevive.core.errors import Finding, Severity
from tfrevive.machine.card_names import find_models
from tfrevive.machine.cards import (
    LOWEST_CAPABILITY,
    candidates,
    capability_of,
    is_usable,
    last_driver_of,
    within_reach,
)
from tfrevive.machine.march import best_march, flag_name, has_flag, missing_flags, required_flags
from tfrevive.machine.profile import Card, Profile
from tfrevive.plan.resolve import resolve_target

# The catalogue's compilers link against this release of glibc, whatever the builder has.
SYSROOT_GLIBC = "2.17"
LAST_CUDA_MACOS = "10.13"
# The newest capability that one toolkit and one driver serve along with an old one: CUDA 10 is
# the last for 3.0, and driver 470 the last for 3.5 and 3.7.
_COMPANIONS = {"3.0": Version("7.5"), "3.5": Version("8.6"), "3.7": Version("8.6")}
_ASK_DOCTOR = "`invoke doctor --profile FILE` names a target that suits it."


def profile_settings(profile: Profile) -> dict[str, str]:
    """The target's keys that a profile decides. The oldest usable card has the first claim."""
    settings = {"march": best_march(profile.cpu_flags)}
    found = sorted({*filter(None, map(capability_of, profile.nvidia_cards))}, key=Version)
    # Cards that are all too old are still named, so that the plan is refused for that reason.
    usable = [number for number in found if is_usable(number)] or found
    if usable:
        newest = _COMPANIONS.get(usable[0], Version(usable[-1]))
        settings["capabilities"] = ",".join(n for n in usable if Version(n) <= newest)
    return settings


def fitted(
    catalog: Catalog, target: Target, profile: Profile | None, overrides: Iterable[str]
) -> Target:
    """With the profile's card and CPU, unless `overrides` name others."""
    if not profile:
        return target
    settings = profile_settings(within_reach(profile))
    if target.backend != "cuda":
        settings.pop("capabilities", None)
    if not target.takes("march"):
        del settings["march"]
    in_order = [*target.overrides, *map("=".join, settings.items()), *overrides]
    return resolve_target(catalog, target.base, in_order, called=target.name)


def check_run_profile(target: Target, profile: Profile) -> list[Finding]:
    """An error is something that only another wheel cures; what can be installed is a warning."""
    return check_platform(target, profile) or [
        *_cpu(target.march, profile),
        *check_cpu_floor(target, profile),
        *_libraries(target, profile),
        *check_gpu(target, profile),
    ]


def check_platform(target: Target, profile: Profile) -> list[Finding]:
    if (profile.system, profile.architecture) == (target.system, "x86_64"):
        return []
    cause = (
        f"{target.name} makes a wheel for {target.system} on x86_64, and the profile is of"
        f" {profile.system} on {profile.architecture}."
    )
    return [Finding("runner-platform", "error", cause, _ASK_DOCTOR)]


def check_cpu_floor(target: Target, profile: Profile) -> Iterator[Finding]:
    """A profile with no flags at all says nothing of its CPU."""
    lacking = [flag for flag in target.release.cpu_floor if not has_flag(flag, profile.cpu_flags)]
    if lacking and profile.cpu_flags:
        cause = (
            f"{target.tools['tensorflow']} compiles for {', '.join(map(flag_name, lacking))}"
            f" whatever -march says, and {profile.cpu or 'that CPU'} lacks it."
        )
        cure = "No build of this release can run on it. In a virtual machine, pass the CPU through."
        yield Finding("cpu-floor", "error", cause, cure)


def check_gpu(target: Target, profile: Profile) -> list[Finding]:
    """The part of check_run_profile that is about cards and their drivers."""
    if target.backend != "cuda":
        return list(_spir(profile)) if target.backend == "sycl" else []
    findings = list(_cards(target, profile))
    cuda = target.tools["cuda"]
    served = [card for card in profile.nvidia_cards if _served(target, card)]
    if target.system == "Darwin":
        findings += _macos(profile)
    elif served and cuda.driver:
        findings += check_driver(cuda.version, cuda.driver, served, profile.driver)
    # Twin cards would each say the same.
    return list(dict.fromkeys(findings))


def check_driver(
    cuda: str, oldest: str, cards: Iterable[Card], driver: str | None
) -> Iterator[Finding]:
    """A Linux driver must be new enough for the CUDA release, and old enough for the cards."""
    limits = [(last, card.name) for card in cards if (last := last_driver_of(card))]
    last, name = min(limits, default=(None, ""))
    needs = f"CUDA {cuda} needs driver {oldest} or later"
    which = f"branch {last}" if last else "the current release"
    cure = f"Install {which} of NVIDIA's driver before using the wheel. A build does not need it."
    if last and Version(oldest).major > last:
        cause = f"{needs}, and branch {last} is the last for the {name}."
        yield Finding("runner-driver-branch", "error", cause, "Use an older CUDA.")
    elif not driver:
        yield Finding("runner-no-driver", "warning", f"{needs}, and none is loaded.", cure)
    elif not reaches(driver, oldest):
        yield Finding("runner-driver", "warning", f"{needs}, not {driver}.", cure)
    elif last and Version(driver).major > last:
        cause = f"Driver {driver} ignores the {name}: branch {last} is the last for it."
        yield Finding("runner-driver-too-new", "warning", cause, cure)


def check_needs(profile: Profile, glibc: str | None, glibcxx: str | None) -> list[Finding]:
    """Compare the newest symbol versions that a wheel was measured to need with the profile's."""
    findings = []
    if glibc and not reaches(profile.glibc, glibc):
        has = f"that machine has {profile.glibc}" if profile.glibc else "the profile names none"
        cause = f"The wheel needs glibc {glibc}; {has}."
        cure = (
            "Run it on a newer system or in a container of one. The catalogue's compilers make"
            f" wheels for glibc {SYSROOT_GLIBC} and later."
        )
        if not profile.glibc:
            cure = f"Add glibc to the profile if that machine has it. Otherwise: {cure}"
        findings.append(Finding("runner-glibc", "error", cause, cure))
    if glibcxx and not reaches(profile.glibcxx, glibcxx):
        findings.append(_libstdcxx(profile, f"The wheel needs GLIBCXX_{glibcxx}", "error"))
    return findings


def check_name(card: Card) -> Iterator[Finding]:
    """Someone who edits a card's name can forget its id, and a counterfeit lies about its name."""
    # The usual case needs no index of names, which `plan` has little time to make.
    if card.pci_id and any(card.name.endswith(model.name) for model in candidates(card)):
        return
    capability = capability_of(card)
    named = {model.chip.capability for model in find_models(card.name)} - {None}
    if capability and named and capability not in named:
        cause = (
            f"No listed {card.name} has capability {capability}, which this card's id or"
            " capability gives. The name is ignored."
        )
        cure = "If the name is right, remove that card's pci-id and capability from the profile."
        yield Finding("runner-card-name", "warning", cause, cure)


def runs_on(built: Iterable[str], capability: str) -> bool:
    """Whether a wheel has machine code for the card: same major version, and no later minor."""
    card = Version(capability)
    return any(code.major == card.major and code <= card for code in map(Version, built))


def reaches(version: str | None, wanted: str) -> bool:
    return version is not None and Version(version) >= Version(wanted)


def _libstdcxx(profile: Profile, need: str, severity: Severity) -> Finding:
    if not profile.glibcxx:
        cure = "Make sure that libstdc++ is installed there, and add glibcxx to the profile."
        return Finding("runner-libstdcxx", "warning", f"{need}; the profile names none.", cure)
    cause = f"{need}; that machine's libstdc++ ends at {profile.glibcxx}."
    cure = "Install a newer libstdc++ there, or build with an older compiler."
    if severity == "warning":
        cure += " `invoke audit --profile FILE` measures what the wheel really needs."
    return Finding("runner-libstdcxx", severity, cause, cure)


def _cpu(march: str, profile: Profile) -> Iterator[Finding]:
    cure = f"Use --set march={best_march(profile.cpu_flags)}."
    if march == "native":
        cause = "march=native describes the CPU that builds, not the one in the profile."
        yield Finding("runner-march", "error", cause, cure)
    elif required_flags(march) is None:
        cause = f"What march={march} needs is not known, so the profile's CPU may lack some of it."
        yield Finding("runner-march", "warning", cause, cure)
    elif missing := missing_flags(march, profile.cpu_flags):
        cause = f"march={march} uses {', '.join(missing)}, which the profile's CPU lacks."
        yield Finding("runner-march", "error", cause, cure)


def _libraries(target: Target, profile: Profile) -> Iterator[Finding]:
    if target.system != "Linux":
        return
    gcc = target.tools["host-gcc"]
    yield from check_needs(profile, SYSROOT_GLIBC, None)
    if isinstance(gcc.source, Own) or not gcc.glibcxx:
        yield Finding(
            "runner-compiler",
            "warning",
            "With the builder's own compiler, a wheel can need the builder's glibc and libstdc++.",
            "Build on a system no newer than the profile's, and run `invoke audit --profile FILE`.",
        )
    elif not reaches(profile.glibcxx, gcc.glibcxx):
        need = f"A wheel made by {gcc} can need GLIBCXX_{gcc.glibcxx}"
        yield _libstdcxx(profile, need, "warning")


def _served(target: Target, card: Card) -> bool:
    capability = capability_of(card)
    return bool(capability and is_usable(capability) and runs_on(target.capabilities, capability))


def _cards(target: Target, profile: Profile) -> Iterator[Finding]:
    if not profile.nvidia_cards:
        cause = f"{target.name} is for NVIDIA cards, and the profile lists none."
        yield Finding("runner-no-card", "warning", cause, _ASK_DOCTOR)
    one_is_served = any(_served(target, card) for card in profile.nvidia_cards)
    built = ",".join(target.capabilities)
    for card in profile.nvidia_cards:
        capability = capability_of(card)
        yield from check_name(card)
        if not capability:
            cause = f"The compute capability of the {card.name} is not known."
            cure = "Add its pci-id or its capability to the profile."
            yield Finding("runner-card-unknown", "warning", cause, cure)
        elif not _served(target, card):
            cause = f"The {card.name} has capability {capability}"
            cure = f"Use --set capabilities={capability}."
            if not is_usable(capability):
                cause += f", and every TensorFlow needs at least {LOWEST_CAPABILITY}."
                cure = "No build can change that."
            else:
                cause += f", and a wheel for {built} has no machine code for it."
            if one_is_served:
                cure = "Hide it from this wheel with CUDA_VISIBLE_DEVICES."
            yield Finding("runner-capability", "warning" if one_is_served else "error", cause, cure)


def _macos(profile: Profile) -> Iterator[Finding]:
    if profile.macos and Version(profile.macos).release[:2] > Version(LAST_CUDA_MACOS).release:
        cause = (
            f"macOS {profile.macos} has no CUDA driver; {LAST_CUDA_MACOS} was the last with one."
        )
        cure = f"Start that Mac from macOS {LAST_CUDA_MACOS} or older, or from Linux."
        yield Finding("runner-macos", "error", cause, cure)


def _spir(profile: Profile) -> Iterator[Finding]:
    if profile.opencl is None:
        cause = "Whether an OpenCL driver there takes SPIR is not known."
        cure = "Install clinfo on that machine, and examine it again before building."
        yield Finding("runner-spir", "warning", cause, cure)
    elif not profile.spir_gpus:
        cause = "No OpenCL GPU there has cl_khr_spir, so none can run ComputeCpp's kernels."
        cure = "Install an OpenCL driver for which `clinfo` lists cl_khr_spir on the GPU."
        yield Finding("runner-spir", "error", cause, cure)
