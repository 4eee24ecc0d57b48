"""Puts our own messages in place of those with which Invoke refuses a command line.

Plain `invoke` makes its Program before it loads tasks.py, and offers no hook for this. So two of
that class's public methods are wrapped. The exit code stays Invoke's own, which is 1.
"""

import ast
import re
from typing import TYPE_CHECKING, NoReturn

from invoke.exceptions import ParseError
from invoke.program import Program

from tfrevive.core.console import printable
from tfrevive.core.errors import BadInput

if TYPE_CHECKING:
    from tfrevive.cli.unknown_words import Grammar

_UNKNOWN = re.compile(r"No idea what (.*) is!")
_NO_VALUE = re.compile(r"Flag <Argument: (\w+).* needed value")
_parse_tasks, _parse_cleanup = Program.parse_tasks, Program.parse_cleanup


def explain_parse_errors() -> None:
    Program.parse_tasks = _parse_or_explain  # type: ignore[method-assign]
    Program.parse_cleanup = _check_named_task  # type: ignore[method-assign]


def _parse_or_explain(self: Program) -> None:
    try:
        _parse_tasks(self)
    except ParseError as error:
        from tfrevive.cli.unknown_words import unknown_word

        if match := _UNKNOWN.fullmatch(str(error)):
            task = error.context.name if error.context else None
            _refuse(unknown_word(_grammar(self), task, ast.literal_eval(match[1]), self.argv[1:]))
        if match := _NO_VALUE.match(str(error)):
            flag = f"--{match[1].strip('_').replace('_', '-')}"
            _refuse(BadInput(f"{flag} needs a value.", f"Write {flag}=VALUE"))
        raise
    # Invoke would drop these words, and run the task without them.
    if self.tasks and self.core.remainder:
        cause = f"No task reads the words after `--`: {self.core.remainder}"
        _refuse(BadInput(cause, "Leave out the `--`. Only Nox's sessions need it."))


def _check_named_task(self: Program) -> None:
    """The one in `--help NAME` or `--list NAME`."""
    for name in filter(None, (self.args.help.value, self.args.list.value)):
        if isinstance(name, str) and name not in self.parser.contexts:
            from tfrevive.cli.unknown_words import unknown_task

            _refuse(unknown_task(_grammar(self), name))
    if (name := self.args.list.value) in self.parser.contexts:
        _refuse(BadInput("--list takes no task's name.", f"For its flags, write --help {name}"))
    _parse_cleanup(self)


def _grammar(program: Program) -> "Grammar":
    from tfrevive.cli.unknown_words import Grammar

    tasks = {
        name: {flag: argument.takes_value for flag, argument in context.flags.items()}
        for name, context in program.parser.contexts.items()
    }
    name = "tf-revive" if program.namespace else "invoke"
    return Grammar(name, tasks, [it for it in program.initial_context.flags if it[1] == "-"])


def _refuse(mistake: BadInput) -> NoReturn:
    raise ParseError(printable(f"error: {mistake}")) from None
