"""What `plan --json` and a build record say of a plan, by whichever method it is made."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from tfrevive.catalog.model import Git, Target
from tfrevive.core.findings import Finding
from tfrevive.core.secrets import scrubbed


def plan_json(
    target: Target, artifact: str, findings: Sequence[Finding], details: Mapping[str, object]
) -> dict[str, object]:
    tools = target.tools.items()
    described = {
        "target": target.name,
        "method": target.method,
        "backend": target.backend,
        "artifact": artifact,
        "tools": {key: tool.version for key, tool in tools},
        "entries": {key: tool.label for key, tool in tools if "/" not in tool.label},
        "overrides": target.overrides,
        "own_tools": {key: str(tool.own_path) for key, tool in tools if tool.own_path},
        "commits": {key: t.source.commit for key, t in tools if isinstance(t.source, Git)},
        "capabilities": target.capabilities,
        "march": target.march,
        "xla": target.xla,
        "features": target.features,
        "patches": [str(patch) for patch in target.patches],
        **details,
        "downloads": {key: [asdict(pin) for pin in tool.pins] for key, tool in tools},
        "findings": [asdict(finding) for finding in findings],
    }
    return dict(scrubbed(described))
