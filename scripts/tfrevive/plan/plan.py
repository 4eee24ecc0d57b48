"""What every plan has, whatever it makes. Making one changes nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

from tfrevive.catalog.model import Bundled, Conda, Download, Git, Parts, Target, Tool, Wheels
from tfrevive.core.console import size_text
from tfrevive.core.errors import BadInput, Finding, errors_in
from tfrevive.core.secrets import scrubbed
from tfrevive.machine.profile import Profile
from tfrevive.plan.layout import Layout


@dataclass(frozen=True, kw_only=True)
class Plan(ABC):
    layout: Layout
    machine: Profile
    """The one that builds."""
    jobs: int
    findings: Sequence[Finding]
    force: bool
    artifact: str = "wheel"

    @property
    def target(self) -> Target:
        return self.layout.target

    @abstractmethod
    def details(self) -> Mapping[str, object]:
        """Its own keys, in `plan --json` and in a build record."""

    @abstractmethod
    def sections(self) -> Mapping[str, Iterable[str]]:
        """The lines of its text, by heading."""

    def refuse_if_doomed(self) -> None:
        if errors := errors_in(self.findings):
            cause = f"The plan is refused ({', '.join(dict.fromkeys(f.id for f in errors))})."
            raise BadInput(cause, "Apply the cures above.", can_force=True)

    def to_text(self) -> str:
        findings = [str(finding).replace("\n", "\n  ") for finding in self.findings]
        sections = {**self.sections(), "Findings": findings or ["none"]}
        bodies = ("\n  ".join([title, *lines]) for title, lines in sections.items())
        return f"{self.target.name}: {self.target.summary}\n" + "\n\n".join(bodies)

    def to_json(self) -> dict[str, object]:
        target, tools = self.target, self.target.tools.items()
        described = {
            "target": target.name,
            "method": target.method,
            "backend": target.backend,
            "artifact": self.artifact,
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
            **self.details(),
            "downloads": {key: [asdict(pin) for pin in tool.pins] for key, tool in tools},
            "findings": [asdict(finding) for finding in self.findings],
        }
        return dict(scrubbed(described))


def tool_rows(tools: Mapping[str, Tool]) -> list[str]:
    width = max(map(len, tools))
    versions = max([9, *(len(tool.version) for tool in tools.values() if "/" not in tool.version)])
    return [
        f"{key:<{width}}  {tool.version:<{versions}} {_origin(tool)}" for key, tool in tools.items()
    ]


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
