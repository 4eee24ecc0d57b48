"""Reads a CPU from what people type or paste: a name, flags, a -march, or words about AVX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import tomli

from tfrevive.core.errors import BadInput
from tfrevive.machine.card_names import LONGEST_NAME, vendor_of
from tfrevive.machine.march import BASELINE, has_flag, known_flags, linux_flags, required_flags

# The releases need SSE3, and only the first two years of x86-64 CPUs lack it.
LEAST_FLAGS = frozenset({"sse2", "pni"})

_CORES = r"(?:dual|triple|quad|six|hexa|eight|octa|twelve|\d{1,3})[ -]?cores?"
_FILLER = re.compile(
    r"[\s_-]|\b(cpu|processor|apu|(dual|triple|quad|six|eight)[ -]core(?! ?2))\b", re.IGNORECASE
)
# No card's number looks like this, unless it has no letter at all.
_MODEL = r"(?:[degjnqwx]?\d{3,5}[a-z]{0,2}\+?)"
# In "i5 750 Ti" and "Core 2 Quad 9800 GT", the number is a card's.
_END = r"(?![a-z0-9])(?<!\dti)(?!(?<=\d) *(?:ti|super|mhz|gt[sx]?(?! *\d{3}))\b)"
_BEFORE = rf"(?:(?:\d+th gen|genuine|mobile|intel|amd|{_CORES})[\s_-]*){{0,4}}"
_AFTER = rf"(?:[\s,@-]{{0,4}}(?:cpu\b|processor|apu\b|{_CORES}|black edition|\d[\d.]* ?ghz)){{0,5}}"
_GRAPHICS = re.compile(r"graphics|mesa|\b(iris|u?hd ?\d|igpu)", re.IGNORECASE)

_AVX = r"avx(?:[ -]?(?:1\.0|1|2|512\w*))?(?![a-z0-9])"
_AVX_LIST = rf"{_AVX}(?:(?:\s*[/&]\s*| n?or | and |, ){_AVX}){{0,4}}"
_DENIED = re.compile(
    r"(?:\b(?:no|non(?=[ -])|not|without|w/o|lack\w*|missing|neither|pre|sans)|n['\u2019]?t)[ -]?"
    rf"(?:(?:have|has|supports?|supporting|for|any|the|of) ){{0,3}}{_AVX_LIST}"
    rf"|\b{_AVX_LIST}(?:[ -]?less\b|(?: instructions?| support)?(?: is| are)?[ :=]*"
    r"(?:not? (?:supported|available|present)|unsupported|disabled|missing|absent|off\b|false"
    r"|no\b(?! ?\w)))",
    re.IGNORECASE,
)
_DOUBTED = re.compile(
    rf"\b(?:maybe|perhaps|unsure|not sure|know|whether|if)\b[^,;.]{{0,30}}?{_AVX}"
    rf"|\b{_AVX} ?(?:\?|unknown)",
    re.IGNORECASE,
)
_FLAG_WORD = re.compile(rf"(?:\b|(?<=no))(?:{_AVX}|s?sse[2-4](?:[._]?[12a])?\b)", re.IGNORECASE)
_FLAG_LINE = re.compile(
    # lscpu wraps its line, and indents the rest.
    r"(?:flags\s*: *)?\bfpu(?: +[a-z0-9_.]+){5,}(?: *\n *[a-z0-9_]+(?: +[a-z0-9_]+)* *$)*",
    re.IGNORECASE | re.MULTILINE,
)
_CARD_START = re.compile(
    r"\b(?=nvidia|geforce|quadro|tesla|radeon|[gr]tx? ?\d)|(?=\n[a-z]?\d{2,4}\w?$)", re.IGNORECASE
)
_TELLING_FIELD = re.compile(r"\s*(gpu|vga|graphics|video|card|cpu|os|system)\s*:", re.IGNORECASE)
_MODEL_NAME = re.compile(r"\b(?:model name|brand_string)[ \t]*:[ \t]*(\S.*)", re.IGNORECASE)
_MODEL_END = "\1"
_FIELD = re.compile(r"^[ \t]*[a-z][\w ()./-]{0,40}\t*:.*(\n {8,}[^:\n]*$)*", re.I | re.MULTILINE)
_ARCHITECTURE = re.compile(r"^ *(?:architecture|features)[ \t]*:(?! *i\d86)(.*)", re.I | re.M)
# lspci names Intel's graphics and bridges after CPUs that the machine need not have.
_INTEL_DEVICE = re.compile(r"intel corporation.*?(?=nvidia|$)", re.IGNORECASE | re.MULTILINE)
_MARCH = re.compile(r"(?P<flag>-{0,2}march[= ]+)?(?P<name>[\w-]+)", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Family:
    family: str
    """With its article, to follow "is"."""
    names: Sequence[str]
    march: str = BASELINE
    plus: str = ""
    minus: str = ""
    vague: bool = False
    generation: bool = False
    foreign: str = ""

    @property
    def flags(self) -> frozenset[str]:
        """What every member has."""
        flags = LEAST_FLAGS.union(required_flags(self.march) or (), self.plus.split())
        return flags.difference(self.minus.split())


class Mention(NamedTuple):
    name: str
    family: Family


def find_cpus(text: str) -> tuple[list[Mention], str]:
    """The CPUs that `text` names, the most telling first, and the text without them."""
    mentions = []
    for family in families():
        if family.generation and _GRAPHICS.search(text):
            continue
        while match := _first(family, text):
            # The maker and the speed belong to the name, and must not be left to look like a card.
            before = re.search(rf"\b{_BEFORE}$", text[: match.start()], re.IGNORECASE)
            after = re.match(_AFTER, text[match.end() :], re.IGNORECASE)
            start = before.start() if before else match.start()
            end = match.end() + (after.end() if after else 0)
            mentions.append(Mention(" ".join(text[start:end].split()).strip(" -_"), family))
            text = f"{text[:start]} ; {text[end:]}"
    return mentions, text


@cache
def families() -> list[Family]:
    rows = tomli.loads(Path(__file__).with_name("cpus.toml").read_text("utf-8"))["cpu"]
    return [Family(**row) for row in rows]


def _first(family: Family, text: str) -> re.Match[str] | None:
    names = "|".join(family.names).replace(" ", " *").replace("#", _MODEL)
    pattern = re.compile(rf"(?<![a-z0-9])(?:{names}){_END}", re.IGNORECASE)
    # Blanks take the place of filler, one for one, so a match's position holds for the text too.
    blanked = _FILLER.sub(lambda filler: " " * len(filler[0]), text)
    # A few names need their filler, as "Pentium Dual-Core" does.
    return pattern.search(blanked) or pattern.search(text)


@dataclass(frozen=True)
class TypedCpu:
    name: str
    flags: frozenset[str]
    """A lower bound, unless they were pasted."""
    family: str | None = None
    """What it was taken for, if the flags come from its name alone."""
    settled: bool = True
    """Whether the text tells if it has AVX. If not, the flags have none."""


def march_cpu(text: str) -> TypedCpu | None:
    """The CPU that GCC means, if the whole text is one of its names."""
    if not (match := _MARCH.fullmatch(text.strip())):
        return None
    name = match["name"].lower().replace("_", "-")
    if (flags := required_flags(name)) is None:
        return None
    # To GCC, "opteron" is the first of that name. To people it is any of them.
    mentions, rest = find_cpus(name)
    if not match["flag"] and mentions and mentions[0].family.vague and not rest.strip(" ;"):
        return None
    return TypedCpu(f"-march={name}", flags | {"sse2"} if flags else LEAST_FLAGS)


def read_cpu(text: str) -> tuple[TypedCpu | None, str]:
    """The CPU in `text`, if any, and the rest of the text on one line."""
    devices = _INTEL_DEVICE.findall(text)
    pasted, text = _pasted_flags(_INTEL_DEVICE.sub("\0", text.replace("\0", " ")))
    model, text = _without_fields(text, bool(pasted))
    text = " ".join(f"{model} ; {_MODEL_END} {text}".split() if model else text.split())
    text = re.sub(r"(?i)_(?=avx)", " ", text)
    denied = [flag for denial in _DENIED.finditer(text) for flag in _flags_in(denial[0])]
    doubted = _DOUBTED.search(text := _DENIED.sub(" ; ", text))
    claimed = _flags_in(text := _DOUBTED.sub(" ; ", text))
    mentions, rest = find_cpus(_FLAG_WORD.sub(" ; ", text)[:LONGEST_NAME])
    _refuse_foreign(mentions)
    cpu = _named(mentions)
    if model:
        # What is left of that line, such as a clock rate, is no card.
        cpu, rest = cpu or _unsettled(model[:LONGEST_NAME]), rest.partition(_MODEL_END)[2]
    if pasted:
        cpu = TypedCpu(cpu.name if cpu else "the CPU with those flags", pasted)
    elif denied or claimed or doubted:
        cpu = _corrected(cpu, claimed, frozenset(denied))
    for device in devices:
        rest = rest.replace("\0", device, 1)
    return cpu, " ".join(rest.split())


def _pasted_flags(text: str) -> tuple[frozenset[str], str]:
    if not (match := _FLAG_LINE.search(text)):
        return frozenset(), text
    # A card can follow on the same line, and a wrapped line can break inside a word.
    line, *card = _CARD_START.split(match[0])
    flags = linux_flags(line) | (linux_flags(re.sub(r" *\n *", "", line)) & known_flags())
    # macOS, which writes in capitals, lists EM64T apart from the rest.
    if not ("lm" in flags or "FPU" in line or has_flag("sse4_1", flags)):
        raise BadInput(
            "These flags lack `lm`, so the CPU is 32-bit or the line was cut short.",
            "Paste the whole of `grep -m1 flags /proc/cpuinfo`. Every target is for x86-64.",
        )
    return flags - {"flags"}, f"{_FLAG_LINE.sub('', text)}\n{''.join(card)}"


def _without_fields(text: str, has_flags: bool) -> tuple[str, str]:
    """The model in a paste of /proc/cpuinfo or lscpu, whose other numbers can look like cards."""
    model, architecture = _MODEL_NAME.search(text), _ARCHITECTURE.search(text)
    if architecture:
        _refuse_foreign(find_cpus(architecture[1][:LONGEST_NAME])[0])
    if not (model or has_flags):
        return "", text

    def kept(field: re.Match[str]) -> str:
        telling = vendor_of(field[0]) == "nvidia" or _TELLING_FIELD.match(field[0])
        return field[0] if telling else ""

    return model[1].strip() if model else "", _FIELD.sub(kept, _MODEL_NAME.sub("", text))


def _flags_in(text: str) -> frozenset[str]:
    words = " ".join(re.sub("[ -]", "", word) for word in _FLAG_WORD.findall(text))
    return linux_flags(re.sub(r"(?i)avx512\w*", "avx512f", words))


def _refuse_foreign(mentions: Sequence[Mention]) -> None:
    for name, family in mentions:
        if family.foreign:
            cause = f"'{name}' belongs to {family.family}, and every target is for x86-64."
            raise BadInput(cause, family.foreign)


def _named(mentions: Sequence[Mention]) -> TypedCpu | None:
    if not mentions:
        return None
    name, family = mentions[0]
    if "avx" in family.flags:
        # Of two CPUs, the wheel has to run on the lesser.
        settled = (mention for mention in mentions if not mention.family.vague)
        name, family = min(settled, key=lambda mention: "avx" in mention.family.flags)
    if family.generation:
        name = next(
            (f"{mention.name} ({name})" for mention in mentions if mention.family.vague), name
        )
    return TypedCpu(name, family.flags, family.family, settled=not family.vague)


def _unsettled(name: str) -> TypedCpu:
    return TypedCpu(name, LEAST_FLAGS, settled=False)


def _corrected(cpu: TypedCpu | None, claimed: frozenset[str], denied: frozenset[str]) -> TypedCpu:
    """What is said of AVX counts for more than a name, unless that would be a risk."""
    if "avx" in denied:
        # A virtual machine that hides AVX can hide the later SSE sets too.
        flags = cpu.flags if cpu and "avx" not in cpu.flags else LEAST_FLAGS
        return TypedCpu(cpu.name if cpu else "a CPU without AVX", flags)
    if claimed & {"avx", "avx2", "avx512f"}:
        if cpu and cpu.settled and "avx" not in cpu.flags and "hypervisor" not in cpu.flags:
            return replace(cpu, settled=False)
        flags = LEAST_FLAGS.union(required_flags("nehalem") or (), {"avx"}, claimed)
        cpu = TypedCpu(cpu.name, flags | cpu.flags) if cpu else TypedCpu("a CPU with AVX", flags)
    cpu = cpu or _unsettled("an unnamed CPU")
    return replace(cpu, flags=(cpu.flags | claimed) - denied)
