"""The tasks that only show: `targets` and `plan`."""

import textwrap
from typing import TypeVar

from tfrevive.cli.options import Options
from tfrevive.cli.plan_text import plan_text, retarget_text
from tfrevive.core.console import say, show, show_json
from tfrevive.plan.retarget_plan import RetargetPlan
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.workflows import plan as workflows

AnyPlan = TypeVar("AnyPlan", SourcePlan, RetargetPlan)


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
    releases = ", ".join(tool.label for tool in options.catalog.releases)
    show(textwrap.fill(f"With --set tensorflow=VERSION, a target builds one of {releases}.", 80))


def plan(options: Options) -> None:
    _show(options, options.retarget_plan() if options.retargets else options.plan())


def accepted_plan(options: Options) -> SourcePlan | None:
    return accepted(options, options.plan())


def accepted(options: Options, made: AnyPlan) -> AnyPlan | None:
    """The plan to carry out, or None after showing it for --dry."""
    if options.dry:
        _show(options, made)
        return None
    for finding in made.findings:
        say(str(finding))
    workflows.refuse_if_doomed(made)
    workflows.refuse_if_elsewhere(made)
    return made


def _show(options: Options, made: SourcePlan | RetargetPlan) -> None:
    if options.json:
        show_json(made.to_json())
    else:
        show(plan_text(made) if isinstance(made, SourcePlan) else retarget_text(made))
    workflows.refuse_if_doomed(made)
