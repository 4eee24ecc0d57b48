"""Makes an Invoke task from a function of Options and the names of its flags."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from inspect import Parameter, Signature
from typing import Any

from invoke.context import Context
from invoke.tasks import Task

from tfrevive.cli.exits import reporting
from tfrevive.cli.options import Options
from tfrevive.core.errors import BadInput, ReviveError

_HELP = {
    "target": "Which target; `targets` lists them. Default: cc30, or what fits a wheel.",
    "profile": "A file from `profile`: the machine that will run the wheel.",
    "toolchains": "A TOML file that adds to or overrides the catalogue.",
    "set": "KEY=VALUE, to override one key of the target. Repeatable.",
    "force": "Go on despite a refused plan or a failed precaution.",
    "json": "Print JSON, and nothing else, on standard output.",
    "mirror": "A folder or address to try first for every download.",
    "offline": "Take files only from the cache and --mirror.",
    "jobs": "How many compilers to run at once. Default: from cores and free memory.",
    "bazel_arg": "One more flag for `bazel build`. Repeatable.",
    "disk_cache": "A folder for Bazel's disk cache, or `none`. Default: inside the cache.",
    "remote_cache": "The address of a Bazel remote cache.",
    "remote_executor": "The address of a Remote Execution cluster.",
    "artifact": "`wheel` (the default), `libtensorflow`, `cc`, `framework`, `lite`, `lite-c`, or a"
    " Bazel label.",
    "tests": "A Bazel pattern of tests to run. Repeatable. Default: the kernel tests.",
    "wheel": "The wheel: a file, NAME==VERSION or an address. Default: the newest under dist/.",
    "into": "The folder for the environment: a new one, or an earlier installation.",
    "kernel": "Also register the environment with Jupyter.",
    "gpu": "The name or PCI id of a card that is elsewhere, or nvidia-smi's table.",
    "cpu": "The name or the flags of a processor that is elsewhere.",
    "route": "One of the routes that `doctor` lists. Default: the first.",
    "with_": "One more package to install, such as pandas. Repeatable.",
    "to": "Where to write.",
    "log": "The log, or - for standard input.",
    "downloads": "Also remove downloads, which may not be obtainable again.",
    "yes": "Do not ask first.",
}
_REPEATABLE = ("set", "bazel_arg", "tests", "with_")
# `install` and `bundle` run the steps of `build`, whose cures offer a flag that they lack.
_WITH_FORCE = re.compile(r", or [^,.]*--force[^.]*| ?(?<![^.\n]) ?[^.\n]*--force[^.]*\.")

Body = Callable[..., None]


def task(*flags: str) -> Callable[[Callable[[Options], None]], Task[Body]]:
    def decorate(body: Callable[[Options], None]) -> Task[Body]:
        def reported(context: Context, **values: Any) -> None:
            with reporting(as_json=values.get("json", False)):
                _refuse_blanks(values)
                try:
                    body(Options(**values, dry=context.config.run.dry))
                except ReviveError as error:
                    if "force" not in flags:
                        error.cure = _WITH_FORCE.sub("", error.cure)
                    raise

        # Invoke reads the flags from the signature, and their types from the defaults.
        defaults = {field.name: field.default for field in fields(Options)}
        parameters = [Parameter("context", Parameter.POSITIONAL_ONLY)]
        parameters += [Parameter(f, Parameter.KEYWORD_ONLY, default=defaults[f]) for f in flags]
        vars(reported)["__signature__"] = Signature(parameters)
        reported.__name__, reported.__doc__ = body.__name__, body.__doc__
        return Task(
            reported,
            help={name: _HELP[name] for name in flags},
            iterable=[name for name in flags if name in _REPEATABLE],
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
