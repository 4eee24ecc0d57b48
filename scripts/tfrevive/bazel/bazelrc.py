"""Keeps the plan's flags in marked lines of an rc file, and asks Bazel if they are in force."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tfrevive.bazel.launch import run_bazel
from tfrevive.core.console import say, step
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import write_atomically
from tfrevive.core.secrets import without_credentials
from tfrevive.plan.bazel_flags import SHORT_RUN
from tfrevive.plan.source_plan import SourcePlan

MARK = "# managed by tf-revive"
LARGEST_FILE = 1 << 20

_INHERITED = re.compile(r"^\s+Inherited '\w+' options: (.*)$", re.MULTILINE)
_CONFIG = re.compile(r"Found applicable config definition \w+:(\S+) in file .*?: (.*)$", re.M)
_TAKES_VALUE = {"--config", "--define", "--copt", "--cxxopt", "--action_env", "--repo_env"}
# For these, the last flag that starts the same way is the one in force.
_LAST_WINS = re.compile(r"--(?:define|action_env)=[^=]+=|--copt=-march=|--copt=-DTF_EXTRA\w+=")


def patch_bazelrc(file: Path, lines: Sequence[str]) -> None:
    """Bring the marked lines up to date, and show the diff if anything changed."""
    if file.exists() and file.stat().st_size > LARGEST_FILE:
        raise BadInput(f"{file} is over the 1 MiB limit.", "Move it away, or shorten it.")
    old = file.read_bytes().decode("utf-8", "surrogateescape") if file.exists() else ""
    new = patched(old, lines, file)
    if new != old:
        write_atomically(file, new.encode("utf-8", "surrogateescape"))
        name = str(file)
        diff = difflib.unified_diff(old.splitlines(), new.splitlines(), name, name, lineterm="")
        say("\n".join(diff))


def patched(text: str, lines: Sequence[str], file: Path) -> str:
    if "\0" in text:
        raise BadInput(f"{file} is not UTF-8 text.", "Save it again as UTF-8.")
    # Bazel would take a byte-order mark for part of the first line's command.
    old = text.lstrip("\ufeff").split("\n")
    own = [line for line in old if not line.rstrip().endswith(MARK)]
    # Ours go first, so that a user's line can add to them and any conflict is noticed, not hidden.
    return "\n".join([*(f"{line}  {MARK}" for line in lines), *own])


def check_effect(plan: SourcePlan) -> list[str]:
    """Raise unless the plan's flags are the ones in force. Returns all the flags, in order."""
    user_rc = plan.layout.user_rc
    with step("Asking Bazel which flags are in force"):
        result = run_bazel(
            plan,
            [*plan.bazel, SHORT_RUN, "info", "--announce_rc", *plan.user_args, "release"],
            plan.layout.work / "logs/flags.log",
        ).check("Bazel", f"Correct the flag that it names, in --bazel-arg or in {user_rc}")
        given = [*map(without_credentials, plan.user_args)]
        flags = effective_flags(result.output, given, _wanted(plan))
        problems = "\n".join(f"  {problem}" for problem in conflicts(plan, flags))
        if problems and not plan.force:
            raise ReviveError(
                f"Bazel would not build what was planned:\n{problems}",
                f"Remove the other flag from --bazel-arg or from {user_rc}.\n"
                "Use --set for xla, march and capabilities.",
                can_force=True,
            )
        if problems:
            say(f"    warning: going on because of --force, although\n{problems}")
    return flags


def effective_flags(
    announcement: str, command_line: Sequence[str], known: Sequence[str] = ()
) -> list[str]:
    """Put Bazel's --announce_rc output in order, with each --config expanded where it stands.

    Bazel prints flags without their quotes. Those that are `known` to hold spaces are kept whole.
    """
    whole = {text for flag in known for text in (flag, flag.partition("=")[2]) if " " in text}
    longest_first = map(re.escape, sorted(whole, key=len, reverse=True))
    word = re.compile("|".join([*(rf"{text}(?!\S)" for text in longest_first), r"\S+"]))
    configs: dict[str, list[str]] = {}
    for name, text in dict.fromkeys(_CONFIG.findall(announcement)):
        configs.setdefault(name, []).extend(word.findall(text))
    inherited = word.findall(" ".join(_INHERITED.findall(announcement)))
    return list(_expand([*inherited, *command_line], configs))


def _expand(words: Sequence[str], configs: Mapping[str, Sequence[str]]) -> Iterator[str]:
    remaining = iter(words)
    for word in remaining:
        flag = f"{word}={next(remaining, '')}" if word in _TAKES_VALUE else word
        yield flag
        if flag == "--enable_platform_specific_config":
            yield from _expand(configs.get("linux", configs.get("macos", ())), configs)
        elif flag.startswith("--config="):
            yield from _expand(configs.get(flag.removeprefix("--config="), ()), configs)


def _wanted(plan: SourcePlan) -> list[str]:
    """As they will come back from Bazel, whose output has had its credentials taken out."""
    answers = [f"--action_env={name}={value}" for name, value in plan.recorded.items()]
    return [without_credentials(flag) for flag in (*plan.flags, *answers)]


def conflicts(plan: SourcePlan, flags: Sequence[str]) -> Iterator[str]:
    for wanted in _wanted(plan):
        if wanted not in flags:
            yield f"{wanted} is not in force"
        elif rivalry := _LAST_WINS.match(wanted):
            last = [flag for flag in flags if flag.startswith(rivalry[0])][-1]
            if last != wanted:
                yield f"{wanted} is overridden by {last}"
    march = f"-march={plan.target.march}"
    for flag in flags:
        if flag.startswith(("--cxxopt=-march=", "--conlyopt=-march=")) and not flag.endswith(march):
            yield f"--copt={march} is overridden by {flag}"
