"""A Plan, for people to read."""

import shlex
from collections.abc import Iterable, Mapping

from tfrevive.catalog.model import Bundled, Conda, Download, Git, Parts, Tool, Wheels
from tfrevive.core.console import size_text
from tfrevive.plan.retarget_plan import STEPS, RetargetPlan
from tfrevive.plan.source_plan import SourcePlan


def plan_text(plan: SourcePlan) -> str:
    target = plan.target
    sections: dict[str, Iterable[str]] = {
        "Tools": _tool_rows(target.tools),
        "Environment (nothing else but proxy and certificate settings)": _assignments(
            plan.environment.items()
        ),
        f"Answers for ./configure, run in {plan.layout.tree}": _assignments(
            plan.configure_env.items()
        ),
        f"Lines for {target.release.user_rc}": plan.bazelrc,
        "Command": [" \\\n      ".join(map(shlex.quote, plan.bazel_build()))],
    }
    cards = ",".join(target.capabilities)
    device = f"capabilities {cards}" if cards else target.backend.upper()
    heading = (
        f"{target.name}: {target.summary}\n"
        f"{device}, -march={target.march}, XLA {'on' if target.xla else 'off'},"
        f" optional features: {', '.join(target.features) or 'none'}"
        + "".join(f"\npatched with {patch}" for patch in target.patches)
    )
    return _page(plan, heading, sections)


def retarget_text(plan: RetargetPlan) -> str:
    target = plan.target
    sections = {
        "Inputs": _tool_rows({key: tool for key, tool in target.tools.items() if tool.content}),
        "Used only to check and to install the wheel": _tool_rows(
            {key: tool for key, tool in target.tools.items() if not tool.content}
        ),
        f"Steps, with up to {plan.jobs} modules compiled at a time": STEPS,
    }
    cards = ",".join(target.capabilities)
    return _page(plan, f"{target.name}: {target.summary}\ncapabilities {cards}", sections)


def _tool_rows(tools: Mapping[str, Tool]) -> list[str]:
    width = max(map(len, tools))
    versions = max([9, *(len(tool.version) for tool in tools.values() if "/" not in tool.version)])
    return [
        f"{key:<{width}}  {tool.version:<{versions}} {_origin(tool)}" for key, tool in tools.items()
    ]


def _page(
    plan: SourcePlan | RetargetPlan, heading: str, sections: Mapping[str, Iterable[str]]
) -> str:
    findings = [str(finding).replace("\n", "\n  ") for finding in plan.findings]
    sections = {**sections, "Findings": findings or ["none"]}
    bodies = ("\n  ".join([title, *lines]) for title, lines in sections.items())
    return "\n\n".join([heading, *bodies])


def _assignments(items: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in items]


def _origin(tool: Tool) -> str:
    size = size_text(sum(pin.size or 0 for pin in tool.pins))
    origins = ", ".join({pin.checksum_from for pin in tool.pins})
    match tool.source:
        case Download(pin) | Wheels([pin]):
            return f"{pin.file}{f', {size}' if pin.size else ''} (checksum: {origins})"
        case Parts():
            return f"{len(tool.pins)} archives, {size} (checksums: {origins})"
        case Conda():
            return f"conda-forge, {len(tool.pins)} locked, {size} (checksums: {origins})"
        case Git(url, commit):
            return f"commit {commit} of {url}"
        case Bundled():
            return "bundled"
    return f"your own: {tool.own_path}"
