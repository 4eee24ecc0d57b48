"""Makes a Profile from what was given to --gpu and --cpu, and says what was assumed."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from tfrevive.core.errors import BadInput, Finding, Severity
from tfrevive.machine.card_names import LONGEST_NAME, find_models
from tfrevive.machine.cpu_text import TypedCpu, march_cpu, read_cpu
from tfrevive.machine.profile import Card, Profile
from tfrevive.machine.typed_cards import (
    LIST_IDS,
    Row,
    as_in_a_mac,
    list_ids,
    named_card,
    names_a_card,
    read_table,
    reported_card,
)

LONGEST_TEXT = 50_000
_SHOW_FLAGS = {
    "Linux": "grep -m1 flags /proc/cpuinfo",
    "Darwin": "sysctl -n machdep.cpu.features machdep.cpu.extfeatures",
}
_NO_CARD = re.compile(
    r"^none$|\b(no|without( an?| any)?) (nvidia |dedicated |discrete |graphics |video )*"
    r"(gpu|card|graphics|nvidia)\b",
    re.IGNORECASE,
)
_JOINT = r"(?:[\s;,+&/|:-]|\b(?:with|w/|and|an?|on|in|under|running|my|old|cpu|gpu)\b|\([ ;,]*\))*"
# A CPU's own name can end with its graphics.
_BUILT_IN = re.compile(
    r"((with|w/) )?(radeon|(intel )?(u?hd|iris))[\w ]*?(graphics|gfx)( \d+)?|radeon r\d\b(?! m?\d)",
    re.IGNORECASE,
)
_CARD_WORD = re.compile(
    r"nvidia|geforce|quadro|tesla|titan|radeon|fire(pro|gl)|graphics|\b(gt[sx]?|rt?x|u?hd) ?\d{3}",
    re.IGNORECASE,
)
_INTEL_HD = re.compile(r"hd ?([234]000|2500|4[246]00|5500|[56][123][05])", re.IGNORECASE)
# A ThinkPad T500 is no NVIDIA T500.
_COMPUTER = re.compile(
    r"\b(optiplex|precision|latitude|inspiron|vostro|xps|poweredge|think(pad|centre|station)"
    r"|ideapad|elitebook|elitedesk|probook|prodesk|proliant) [a-z]{0,2}\d\w*",
    re.IGNORECASE,
)
_LISTED = re.compile(r"^ *GPU \d+: (.+?) \(UUID.*", re.MULTILINE)

_MACOS_NAMES = {
    "mountain lion": "10.8",
    "mavericks": "10.9",
    "yosemite": "10.10",
    "el capitan": "10.11",
    "high sierra": "10.13",
    "sierra": "10.12",
    "mojave": "10.14",
    "catalina": "10.15",
    "big sur": "11",
    "monterey": "12",
    "ventura": "13",
    "sonoma": "14",
    "sequoia": "15",
}
_RELEASE = "|".join(name.replace(" ", "[ -]?") for name in _MACOS_NAMES)
_NUMBER = r"(?:10\.\d{1,2}(?:\.\d{1,2})?|(?:1[1-5]|26)(?:\.\d{1,2}){0,2})(?![\w.]*\w)"
_WORDS = {
    "wsl": r"wsl[ -]?[12g]?|windows subsystem for linux(?: 2)?",
    "linux": r"(?:linux|[klx]?ubuntu|debian|fedora|centos|rhel|mint|manjaro|gentoo|opensuse)"
    r"(?: ?\d{1,2}(?:\.\d+)*)?",
    "windows": r"windows(?: ?(?:7|8\.1|8|1[01]|server(?: 20\d\d)?))?|win ?(?:7|8\.1|8|1[01]|64)"
    r"|boot ?camp",
    "macos": rf"(?:mac[ -]?os(?: ?x)?|os ?x|{_RELEASE})(?:[ (v]{{0,3}}{_NUMBER})?|darwin",
    # "Mac Edition" is how Linux's lspci names some cards.
    "mac": r"(?:(?:apple|early|mid|late|20[01]\d)[ -]){0,3}"
    r"(?:i?mac(?:book|intosh)?(?![ -]edition)|hackintosh|r?mbp)(?: ?(?:pro|air|mini))?"
    r"(?: ?\d\d?,\d)?(?:[ ,(-]{1,2}(?:early|mid|late|retina|20[01]\d)\b){0,4}"
    r"(?:[ (]{1,2}10\.\d{1,2}(?:\.\d{1,2})?)?",
}
_MENTION = re.compile(
    r"\b(?P<denied>(?:not?|without) (?:on |in |under |using |an? )?)?(?:"
    + "|".join(f"(?P<{kind}>{words})" for kind, words in _WORDS.items())
    + r")\b",
    re.IGNORECASE | re.ASCII,
)


def typed_machine(gpu: str | None, cpu: str | None) -> tuple[Profile, list[Finding]]:
    if gpu is None and cpu is None:
        raise BadInput("No machine is described.", "Give --gpu NAME, --cpu NAME or both.")
    table, gpu_text = read_table(_tidy(gpu or "", "--gpu"))
    rows = table.rows or [Row(name[:LONGEST_NAME], None) for name in _LISTED.findall(gpu_text)]
    cpu_text = _tidy(cpu or "", "--cpu")
    # The CPU comes first: "MacBook M1" is refused, and pasted flags are not searched for a system.
    beside, gpu_text = read_cpu(_LISTED.sub("", gpu_text))
    given, cpu_text = (None, "") if cpu is None else _given_cpu(cpu_text)
    system, _ = read_system(f"{gpu_text} ; {cpu_text}")
    cards = [reported_card(row) for row in rows]
    if gpu is not None and not rows:
        cards = _cards(gpu_text, system.mac, beside, optional=bool(given))
    # Beside a card, "Core i7" is a passing remark, and no reason to give up the official wheel.
    known = given or (beside if beside and (beside.settled or not cards) else None)
    if given and beside and beside.settled and ("avx" in beside.flags) != ("avx" in given.flags):
        raise BadInput(
            f"--gpu names a CPU too, '{beside.name}', and it differs from '{given.name}' in AVX.",
            "Describe the CPU once, in --cpu.",
        )
    profile = Profile(
        system=system.system or ("Windows" if table.windows else "Linux"),
        architecture="x86_64",
        glibc=None,
        glibcxx=None,
        cpu=known.name if known else None,
        cpu_flags=known.flags if known else frozenset(),
        cores=1,
        memory_mb=1,
        macos=system.macos,
        cards=tuple(cards),
        driver=table.driver,
        wsl=system.wsl,
    )
    findings = [*_cpu_findings(given or beside, profile), _assumptions(profile)]
    if beside and not cards:
        cause = f"--gpu was given a CPU ({beside.name}) and no card, so no card is assumed."
        cure = f"If there is one, `{list_ids(profile)}` shows it. Give that to --gpu as well."
        findings.insert(0, Finding("cpu-not-card", "info", cause, cure))
    return profile, findings


def _tidy(text: str, flag: str) -> str:
    if len(text) > LONGEST_TEXT:
        raise BadInput(
            f"The text of {flag} has {len(text):,} characters, and the limit is {LONGEST_TEXT:,}.",
            "Give only the lines that name the card or the CPU.",
        )
    unmarked = re.sub(
        r"(?i)[™®]|\((r|tm)\)|(?<=core)tm\b|\d\d? compute cores \dc ?\+ ?\dg", " ", text
    )
    return "\n".join(unicodedata.normalize("NFKC", unmarked).splitlines())


def _bare(text: str) -> str:
    """Without the system, and without the words that joined it or a CPU to the card."""
    text = re.sub(f"(?i)^{_JOINT}", "", read_system(text)[1].replace(";", " "))[:LONGEST_NAME]
    ending = re.search(f"(?i){_JOINT}$", text)
    return re.sub(r"( ?,)+", ",", " ".join(text[: ending.start() if ending else None].split()))


def _cards(text: str, mac: str, cpu: TypedCpu | None, optional: bool) -> list[Card]:
    name = _bare(_COMPUTER.sub(" ", _NO_CARD.sub(" ", text)))
    if re.search(r"(?i)nvidia-smi has failed|no devices were found|initialize nvml", name):
        raise BadInput(
            "That is a complaint from nvidia-smi, and it names no card.",
            f"`{LIST_IDS}` names the card without a driver. Give its line to --gpu.",
        )
    if cpu and _INTEL_HD.fullmatch(name):
        name = f"Intel {name}"
    if (cpu and not names_a_card(name)) or (optional and not name):
        return []
    if not name:
        raise BadInput(
            "The text of --gpu names no card.",
            f"Add its name, which `{LIST_IDS}` shows. For a machine without one, use --cpu NAME.",
        )
    return [named_card(as_in_a_mac(name, mac) if mac else name)]


def _given_cpu(text: str) -> tuple[TypedCpu, str]:
    if cpu := march_cpu(text):
        return cpu, ""
    table, around = read_table(text)
    cpu, rest = read_cpu(around)
    other = _bare(_NO_CARD.sub(" ", _BUILT_IN.sub(" ", rest) if cpu else rest))
    if re.search(r"(?i)\b32[ -]?bit", rest) and "64" not in rest:
        raise BadInput(
            "That is a 32-bit computer, and every target is for x86-64.",
            "If `lscpu` there lists the flag `lm`, the CPU can run a 64-bit Linux: install one.",
        )
    # Beside a CPU, a bare number is more often the computer's model than a card's.
    if table.rows or _CARD_WORD.search(other) or (not cpu and find_models(other)):
        raise BadInput(
            f"'{table.rows[0].name if table.rows else other}' is a graphics card, not a CPU.",
            "Give the card to --gpu, and only the processor to --cpu.",
        )
    if not cpu:
        raise BadInput(
            f"No CPU is known as '{' '.join(text.split())[:LONGEST_NAME]}'.",
            f'Give the output of `{_SHOW_FLAGS["Linux"]}`, a model such as "Core i5-2500", or'
            ' just "no avx" or "with avx".',
        )
    return cpu, rest


def _cpu_findings(cpu: TypedCpu | None, profile: Profile) -> Iterator[Finding]:
    if not cpu or profile.system not in _SHOW_FLAGS:
        return
    cure = f"run `{_SHOW_FLAGS[profile.system]}` on that machine and give its output to --cpu."
    if not cpu.settled:
        outcome = (
            "None is assumed, since a wheel without AVX runs on every CPU."
            if profile.cpu
            else "This advice is for the card alone."
        )
        cause = f"The description does not settle whether '{cpu.name}' has AVX. {outcome}"
        severity: Severity = "warning" if profile.cpu else "info"
        yield Finding("cpu-unsettled", severity, cause, f"To settle it, {cure}")
    elif cpu.family:
        avx = "has AVX, unless a virtual machine hides it" if "avx" in cpu.flags else "has no AVX"
        cause = f"Going by its name, '{cpu.name}' is {cpu.family}, which {avx}."
        yield Finding("cpu-family", "info", cause, f"To be sure, {cure}")


def _assumptions(profile: Profile) -> Finding:
    unknown = [
        *([] if profile.cpu else ["the CPU"]),
        "the libraries",
        *([] if profile.driver or not profile.cards else ["the driver"]),
    ]
    listed = " or ".join(filter(None, [", ".join(unknown[:-1]), unknown[-1]]))
    system = {"Darwin": "An Intel Mac with macOS", "Windows": "x86-64 Windows"}.get(
        profile.system, "x86-64 Linux under WSL" if profile.wsl else "x86-64 Linux"
    )
    cause = f"The description says nothing of {listed}. {system} is assumed."
    cure = "For a full answer, run `invoke profile` there and give its file to --profile."
    if profile.system == "Darwin":
        cure += ' If that Mac runs Linux, add the word "Linux".'
    return Finding("name-only", "info", cause, cure)


@dataclass(frozen=True)
class TypedSystem:
    system: str | None
    """As a Profile spells it."""
    wsl: bool
    macos: str | None
    mac: str
    """The words for a Mac or for its system, whichever system it now runs."""


def read_system(text: str) -> tuple[TypedSystem, str]:
    """The system, and the text without it. Of several, the one that can do the most counts."""
    matches = [match for match in _MENTION.finditer(text) if not match["denied"]]
    said = {kind: " ".join(filter(None, (m[kind] for m in matches))).lower() for kind in _WORDS}
    order = {
        "wsl": "Linux",
        "linux": "Linux",
        "macos": "Darwin",
        "windows": "Windows",
        "mac": "Darwin",
    }
    system = next((name for kind, name in order.items() if said[kind]), None)
    mac = f"{said['macos']} {said['mac']}".strip()
    version = _macos_version(said["macos"], said["mac"]) if system == "Darwin" else None
    return TypedSystem(system, bool(said["wsl"]), version, mac), _MENTION.sub(" ; ", text)


def _macos_version(system: str, computer: str) -> str | None:
    if number := re.search(_NUMBER, system) or re.search(r"10\.[\d.]+", computer):
        return number[0]
    squeezed = re.sub("[ -]", "", system)
    return next((n for name, n in _MACOS_NAMES.items() if name.replace(" ", "") in squeezed), None)
