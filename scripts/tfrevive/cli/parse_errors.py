"""Puts our own messages in place of those with which Invoke refuses a command line.

Plain `invoke` makes its Program before it loads tasks.py, and offers no hook for this. So two of
that class's public methods are wrapped. The exit code stays Invoke's own, which is 1.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

from invoke.exceptions import ParseError
from invoke.program import Program

from tfrevive.core.console import printable, show_refusal_as_json
from tfrevive.core.errors import BadInput

if TYPE_CHECKING:
    from tfrevive.cli.unknown_words import Grammar

_UNKNOWN = re.compile(r"No idea what (.*) is!")
_NO_VALUE = re.compile(r"Flag <Argument: (\w+).* needed value")
_ANYWHERE = ("dry", "help")
_FOR_SHELL_COMMANDS = (
    *("echo", "pty", "warn-only", "hide", "command-timeout", "prompt-for-sudo-password"),
)
_parse_tasks, _parse_cleanup = Program.parse_tasks, Program.parse_cleanup


def explain_parse_errors() -> None:
    Program.parse_tasks = _parse_or_explain  # type: ignore[method-assign]
    Program.parse_cleanup = _check_named_task  # type: ignore[method-assign]


def _parse_or_explain(self: Program) -> None:
    try:
        _parse_tasks(self)
    except ParseError as error:
        _refuse(_explained(self, error), self)
    # Invoke would drop these words, and run the task without them.
    if self.tasks and self.core.remainder:
        cause = f"No task reads the words after `--`: {self.core.remainder}"
        _refuse(BadInput(cause, "Leave out the `--`. Only Nox's sessions need it."), self)
    for mistake in _dropped_flags(self) if self.tasks else ():
        _refuse(mistake, self)


def _explained(program: Program, error: ParseError) -> BadInput:
    from tfrevive.cli.unknown_words import unknown_word

    if match := _UNKNOWN.fullmatch(str(error)):
        task = error.context.name if error.context else None
        return unknown_word(_grammar(program), task, ast.literal_eval(match[1]), program.argv[1:])
    if match := _NO_VALUE.match(str(error)):
        flag = f"--{match[1].strip('_').replace('_', '-')}"
        return BadInput(f"{flag} needs a value.", f"Write {flag}=VALUE")
    return BadInput(str(error), "--help, after a task's name, lists its flags.")


def _dropped_flags(program: Program) -> Iterator[BadInput]:
    """Invoke takes its own flags after a task's name too, where most have no effect."""
    task = program.tasks[-1].name
    for flag, argument in program.core_via_tasks.flags.items():
        if argument.raw_value is not None and argument.name not in _ANYWHERE:
            names = [flag, *(f"-{it}" for it in argument.nicknames)]
            typed = next(it for word in program.core.unparsed for it in _meant(word, names))
            cure = f"--help {task} lists its flags."
            if typed == "-r" and "--with" in program.tasks[-1].flags:
                cure = "Name each package with --with, or use the environment's own pip."
            yield BadInput(f"`{task}` has no flag {typed}.", cure)
    for name in _FOR_SHELL_COMMANDS:
        if program.args[name].raw_value is not None:
            yield BadInput(f"Invoke's --{name} means nothing to these tasks.", "Leave it out.")


def _meant(word: str, names: Sequence[str]) -> Iterator[str]:
    """Short flags can be run together, as in -we."""
    is_short = re.match(r"-\w", word)
    return (n for n in names if word.startswith(n) or (is_short and len(n) == 2 and n[1] in word))


def _check_named_task(self: Program) -> None:
    """The one in `--help NAME` or `--list NAME`."""
    for name in filter(None, (self.args.help.value, self.args.list.value)):
        if isinstance(name, str) and name not in self.parser.contexts:
            from tfrevive.cli.unknown_words import unknown_task

            _refuse(unknown_task(_grammar(self), name), self)
    if (name := self.args.list.value) in self.parser.contexts:
        cure = f"For its flags, write --help {name}"
        _refuse(BadInput("--list takes no task's name.", cure), self)
    _parse_cleanup(self)


def _grammar(program: Program) -> "Grammar":
    from tfrevive.cli.unknown_words import Grammar

    tasks = {
        name: {flag: argument.takes_value for flag, argument in context.flags.items()}
        for name, context in program.parser.contexts.items()
    }
    name = "tf-revive" if program.namespace else "invoke"
    return Grammar(name, tasks, [it for it in program.initial_context.flags if it[1] == "-"])


def _refuse(mistake: BadInput, program: Program) -> NoReturn:
    if "--json" in program.argv:
        show_refusal_as_json(mistake.cause, mistake.cure)
    raise ParseError(printable(f"error: {mistake}")) from None
