"""Rewrites PTX for a later capability as PTX for 3.0 that computes the same.

An instruction that no rule covers stays as it is. If 3.0 lacks it, the compiler refuses it. Each
line keeps its number, so that a refusal can name the instruction.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from tfrevive.core.errors import ReviveError
from tfrevive.plan.resolve import DEFAULT_TARGET
from tfrevive.retarget.rules import RULES, SIGNS, Instruction, Rule

OLD, NEW = 35, 30
# That of CUDA 10.1, which the oldest compiler in use reads.
NEWEST_LANGUAGE = (6, 4)
_HEADING = re.compile(r"^\.version (\d+)\.(\d+)\s+\.target sm_(\d+)$", re.MULTILINE)
# The read-only cache only makes a load quicker.
_CACHED_LOAD = "ld.global.nc."
_NAME_CHARACTERS = frozenset("abcdefghijklmnopqrstuvwxyzN0123456789.")
_STATEMENT = re.compile(r"([\w.]+)[ \t]+([^;\n]+);")
# What may stand before an instruction on its line. A guard, such as @%p1, may not.
_PLAIN_START = re.compile(r"(.*[;{}:])?\s*")
_REFUSED_LINE = re.compile(r"line (\d+); (?:error|fatal)")
_NAME_IN_LINE = re.compile(r"(?<![\w.%@])[a-z]\w*(?:\.[\w:]+)+")


def rewrite(original: bytes, module: str) -> tuple[bytes, Counter[str]]:
    """Also gives how often each instruction was replaced."""
    ptx, done = _for_new_card(original.decode(), module), 0
    pieces: list[str] = []
    replaced = Counter({_CACHED_LOAD[:-1]: ptx.count(_CACHED_LOAD)})
    for start in sorted({*_suspects(ptx)}):
        statement = _STATEMENT.match(ptx, start)
        if statement and start >= done and (lines := _replacement(statement, len(pieces))):
            pieces += [ptx[done:start], "{", *lines, "}"]
            replaced[statement[1]] += 1
            done = statement.end()
    return "".join([*pieces, ptx[done:]]).replace(_CACHED_LOAD, "ld.global.").encode(), +replaced


def _for_new_card(ptx: str, module: str) -> str:
    if not (heading := _HEADING.search(ptx)) or int(heading[3]) < OLD:
        raise cannot(f"The PTX of {module} is not plainly for sm_{OLD} or later.")
    major, minor = min((int(heading[1]), int(heading[2])), NEWEST_LANGUAGE)
    gap = "\n" * heading[0].count("\n")
    return ptx.replace(heading[0], f".version {major}.{minor}{gap}.target sm_{NEW}", 1)


def _suspects(ptx: str) -> Iterator[int]:
    """Where each name starts that a rule might cover. A pattern would take ten times as long."""
    for sign in SIGNS:
        at = -1
        while (at := ptx.find(sign, at + 1)) >= 0:
            start = at
            while ptx[start - 1] in _NAME_CHARACTERS:
                start -= 1
            yield start


@cache
def _rule_for(name: str) -> tuple[Rule, re.Match[str]] | None:
    matches = ((rule, re.fullmatch(rule.name, name)) for rule in RULES)
    return next(((rule, match) for rule, match in matches if match), None)


def _replacement(statement: re.Match[str], number: int) -> list[str]:
    if not (found := _rule_for(statement[1])):
        return []
    (rule, name), ptx, start = found, statement.string, statement.start()
    result, *sources = (operand.strip() for operand in statement[2].split(","))
    predicates = 2 if name[0].startswith("setp") and name[0].endswith("x2") else 1
    if (
        len(sources) != rule.sources
        or len(result.split("|")) != predicates
        or not _PLAIN_START.fullmatch(ptx, ptx.rfind("\n", 0, start) + 1, start)
    ):
        return []
    return list(rule.write(Instruction(name, result, sources, f"revive_retry_{number}")))


def refused_in(ptx: bytes, log: str) -> list[str]:
    """The instructions on the lines of which the compiler's log complains."""
    lines = ptx.decode().split("\n")
    refused = (lines[int(number) - 1] for number in _REFUSED_LINE.findall(log))
    return list(dict.fromkeys(name for line in refused for name in _NAME_IN_LINE.findall(line)))


def cannot(cause: str) -> ReviveError:
    cure = f"No wheel is made, as it could compute wrongly. Use --target={DEFAULT_TARGET} instead."
    return ReviveError(cause, cure)
