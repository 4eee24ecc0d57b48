"""A Plan, for people to read."""

import shlex
from collections.abc import Iterable

from tfrevive.catalog.model import Bundled, Conda, Download, Git, Parts, Tool
from tfrevive.core.console import size_text
from tfrevive.plan.plan import Plan


def plan_text(plan: Plan) -> str:
    target = plan.target
    width = max(map(len, target.tools))
    sections: dict[str, Iterable[str]] = {
        "Tools": (
            f"{key:<{width}}  {tool.version:<9} {_origin(tool)}"
            for key, tool in target.tools.items()
        ),
        "Environment (nothing else but proxy and certificate settings)": _assignments(
            plan.environment.items()
        ),
        f"Answers for ./configure, run in {plan.layout.tree}": _assignments(
            plan.configure_env.items()
        ),
        f"Lines for {target.release.user_rc}": plan.bazelrc,
        "Command": [" \\\n      ".join(map(shlex.quote, plan.bazel_build()))],
        "Findings": [str(finding).replace("\n", "\n  ") for finding in plan.findings] or ["none"],
    }
    cards = ",".join(target.capabilities)
    device = f"capabilities {cards}" if cards else target.backend.upper()
    heading = (
        f"{target.name}: {target.summary}\n"
        f"{device}, -march={target.march}, XLA {'on' if target.xla else 'off'},"
        f" optional features: {', '.join(target.features) or 'none'}"
        + "".join(f"\npatched with {patch}" for patch in target.patches)
    )
    bodies = ("\n  ".join([title, *lines]) for title, lines in sections.items())
    return "\n\n".join([heading, *bodies])


def _assignments(items: Iterable[tuple[str, str]]) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in items]


def _origin(tool: Tool) -> str:
    size = size_text(sum(pin.size or 0 for pin in tool.pins))
    origins = ", ".join({pin.checksum_from for pin in tool.pins})
    match tool.source:
        case Download(pin):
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
