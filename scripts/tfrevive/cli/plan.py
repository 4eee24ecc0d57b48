"""The tasks that only show: `targets` and `plan`."""

import textwrap

from tfrevive.cli.options import Options
from tfrevive.cli.plan_text import plan_text
from tfrevive.core.console import say, show, show_json
from tfrevive.plan.plan import Plan
from tfrevive.workflows import plan as workflows


def targets(options: Options) -> None:
    found = workflows.targets(options.catalog)
    if options.json:
        show_json(found)
        return
    for target in found:
        evidence = textwrap.fill(
            target["evidence"], 80, initial_indent="  ", subsequent_indent="  "
        )
        show(f"{target['name']}: {target['summary']}\n{evidence}")


def plan(options: Options) -> None:
    made = options.plan()
    if options.json:
        show_json(made.to_json())
    else:
        show(plan_text(made))
    workflows.refuse_if_doomed(made)


def accepted_plan(options: Options) -> Plan | None:
    """The plan to carry out, or None after showing it for --dry."""
    if options.dry:
        plan(options)
        return None
    made = options.plan()
    for finding in made.findings:
        say(str(finding))
    workflows.refuse_if_doomed(made)
    workflows.refuse_if_elsewhere(made)
    return made
