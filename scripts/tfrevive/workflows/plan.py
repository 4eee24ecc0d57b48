"""The tasks that only show: `targets` and `plan`."""

import textwrap

from tfrevive.core.console import show, show_json
from tfrevive.workflows.options import Options


def targets(options: Options) -> None:
    found = [options.catalog.describe(name) for name in options.catalog.targets]
    if options.json:
        show_json(found)
        return
    for target in found:
        evidence = textwrap.fill(
            target["evidence"], 80, initial_indent="  ", subsequent_indent="  "
        )
        show(f"{target['name']}: {target['summary']}\n{evidence}")
    releases = ", ".join(tool.label for tool in options.catalog.releases)
    show(textwrap.fill(f"With --set tensorflow=VERSION, a target builds one of {releases}.", 80))


def plan(options: Options) -> None:
    made = options.target_route.plan
    if options.json:
        show_json(made.to_json())
    else:
        show(made.to_text())
    made.refuse_if_doomed()


def approved(options: Options) -> bool:
    """Whether to carry out the target's plan. For --dry, it is shown instead."""
    if options.dry:
        plan(options)
    else:
        options.target_route.approve()
    return not options.dry
