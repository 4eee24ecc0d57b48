"""Says what is wrong with a word that is neither a task nor a flag, and what to write instead."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from tfrevive.catalog.artifacts import ARTIFACTS, is_label
from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import REPLACE, SETTABLE_KEYS
from tfrevive.core.errors import BadInput, suggest
from tfrevive.core.near_names import nearest_names

# The flag that a task's bare word most likely belongs to, if the word itself does not tell.
_MAIN_FLAGS = ("--log", "--into", "--to", "--gpu", "--wheel", "--target")
_PROGRAM_WORDS = {"help": "--help", "list": "--list", "tasks": "--list", "version": "--version"}
_catalog = cache(load_catalog)


@dataclass(frozen=True)
class Grammar:
    program: str
    tasks: Mapping[str, Mapping[str, bool]]
    """Each task's flags, and whether each takes a value."""
    common: Sequence[str]
    """The program's own flags."""


def unknown_word(grammar: Grammar, task: str | None, word: str, typed: Sequence[str]) -> BadInput:
    """`task` is the one that the word follows, and `typed` is the whole command line."""
    if word.startswith("-") and word != "-":
        return _unknown_flag(grammar, task, word, typed)
    if task is None:
        return unknown_task(grammar, word)
    flags = grammar.tasks[task]
    for flag in (name for name, takes_value in flags.items() if not takes_value):
        if f"{flag}={word}" in typed:
            return BadInput(f"{flag} takes no value.", f"Write {flag} alone, or leave it out.")
    names = [it.partition("=")[0] for it in typed]
    for flag in (name for name in flags if names.count(name) > 1):
        if f"{flag}={word}" in typed or (flag, word) in pairwise(typed):
            return BadInput(f"{flag} is given more than once.", "Give it only one value.")
    cause = f"'{word}' is neither a task nor the value of a flag of `{task}`."
    return BadInput(cause, _place_for(grammar, flags, word))


def unknown_task(grammar: Grammar, word: str) -> BadInput:
    cure = suggest(word, grammar.tasks)
    if word in _PROGRAM_WORDS:
        cure = f"Run `{grammar.program} {_PROGRAM_WORDS[word]}`."
    elif word in _catalog().targets:
        cure = f"That is a target. To build it, run `{grammar.program} build --target={word}`."
    return BadInput(f"There is no task '{word}'.", cure)


def _unknown_flag(grammar: Grammar, task: str | None, word: str, typed: Sequence[str]) -> BadInput:
    # Invoke reads -target as -t -a -r and so on.
    if len(word) == 2 and word not in typed:
        word = next((it.partition("=")[0] for it in typed if it.startswith(word)), word)
    name = word.lstrip("-")
    owners = [other for other, flags in grammar.tasks.items() if word in flags]
    if task is None:
        if owners:
            named = next((it for it in typed if it in owners), owners[0])
            cure = f"Write it after the task's name: {grammar.program} {named} {word}"
            return BadInput(f"{word} is a flag of a task, and stands before any.", cure)
        return BadInput(f"There is no flag {word}.", _flag_like(name, grammar.common))
    flags, cause = grammar.tasks[task], f"`{task}` has no flag {word}."
    if "--set" in flags and _is_key(name):
        value = next((it.partition("=")[2] for it in typed if it.startswith(f"{word}=")), "VALUE")
        return BadInput(cause, f"Write --set {shlex.quote(f'{name}={value}')}")
    if owners:
        cure = f"It belongs to: {', '.join(owners)}. Choose from: {', '.join(sorted(flags))}."
        return BadInput(cause, cure)
    return BadInput(cause, _flag_like(name, [*flags, "--dry", "--help"]))


def _flag_like(name: str, flags: Sequence[str]) -> str:
    """The dashes are left out of the comparison, since every flag has them."""
    near = nearest_names(name.replace("_", "-"), (flag.lstrip("-") for flag in flags))
    guess = f"Did you mean '--{near[0]}'? " if near else ""
    return f"{guess}Choose from: {', '.join(sorted(flags))}."


def _place_for(grammar: Grammar, flags: Mapping[str, bool], word: str) -> str:
    name, equals, _ = word.partition("=")
    if flags.get(f"--{name}") == bool(equals) or word == "help":
        return f"Write {shlex.quote(f'--{word}')}"
    if flag := next((it for it in _flags_taking(word) if it in flags), None):
        return f"Write {flag}={shlex.quote(word)}"
    is_file = "/" in word or re.search(r"\.[a-z]+$", word) or os.path.exists(word)
    near = [] if is_file else nearest_names(word, [*grammar.tasks, *_catalog().targets])
    if near and near[0] in grammar.tasks and near[0][0] == word[0].lower():
        return suggest(word, grammar.tasks)
    if near and near[0] not in grammar.tasks and "--target" in flags:
        return f"Did you mean --target={near[0]}?"
    main = next((it for it in _MAIN_FLAGS if it in flags), None)
    example = f", as in {main}={shlex.quote(word)}" if main else ""
    return f"Put a flag before each value{example}. Choose from: {', '.join(sorted(flags))}."


def _flags_taking(word: str) -> list[str]:
    """Those that the word's own form points to."""
    catalog = _catalog()
    releases = (tool.release for tool in catalog.tools["tensorflow"].values())
    fits = {
        "--target": word in catalog.targets,
        "--route": word in catalog.ready,
        "--wheel": word.endswith(".whl") or "==" in word,
        "--set": "=" in word and _is_key(word.partition("=")[0]),
        "--tests": word.startswith("//"),
        "--artifact": word in ARTIFACTS
        or is_label(word)
        or any(word in release.artifacts for release in releases),
    }
    return [flag for flag, it_fits in fits.items() if it_fits]


def _is_key(name: str) -> bool:
    return name in SETTABLE_KEYS or name.startswith(REPLACE)
