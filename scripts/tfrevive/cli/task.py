"""Makes an Invoke task from a function of Options and the names of its flags."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from inspect import Parameter, Signature
from typing import Any

from invoke.context import Context
from invoke.tasks import Task

from tfrevive.cli.exits import reporting
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.workflows.options import Options

_FLAGS = {field.name: field for field in fields(Options)}

Body = Callable[..., None]


def task(*flags: str) -> Callable[[Callable[[Options], None]], Task[Body]]:
    def decorate(body: Callable[[Options], None]) -> Task[Body]:
        def reported(context: Context, **values: Any) -> None:
            with reporting(as_json=values.get("json", False)):
                _refuse_blanks(values)
                try:
                    body(Options(**values, dry=context.config.run.dry))
                except ReviveError as error:
                    if error.can_force and "force" in flags:
                        error.cure += " To go on regardless, add --force."
                    raise

        # Invoke reads the flags from the signature, and their types from the defaults.
        repeatable = [name for name in flags if _FLAGS[name].default == ()]
        defaults = {name: None if name in repeatable else _FLAGS[name].default for name in flags}
        parameters = [Parameter("context", Parameter.POSITIONAL_ONLY)]
        parameters += [Parameter(f, Parameter.KEYWORD_ONLY, default=defaults[f]) for f in flags]
        vars(reported)["__signature__"] = Signature(parameters)
        reported.__name__, reported.__doc__ = body.__name__, body.__doc__
        return Task(
            reported,
            help={name: _FLAGS[name].metadata["help"] for name in flags},
            iterable=repeatable,
            # Invoke would hand out short flags that shadow its own, such as -h.
            auto_shortflags=False,
        )

    return decorate


def _refuse_blanks(values: Mapping[str, object]) -> None:
    """A variable that is not set leaves one, and the task would go on as if there were no flag."""
    for name, value in values.items():
        if isinstance(value, str) and not value.strip():
            flag = f"--{name.replace('_', '-')}"
            raise BadInput(f"{flag} is empty.", "Give it a value, or leave it out.")
