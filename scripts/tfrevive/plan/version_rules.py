"""Holds versions against the catalogue's limits, and against what each tool accepts."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfrevive.catalog.model import Catalog, Limit, Tool
from tfrevive.core.findings import Finding


def check_versions(
    catalog: Catalog, tools: Mapping[str, Tool], cards: Sequence[str] = (), xcode: str | None = None
) -> Iterator[Finding]:
    """A rule about a tool that is not among `tools` is passed over."""
    numbers = {key: [tool.number] for key, tool in tools.items() if tool.number}
    others = {"numpy": tools["python"].numpy if "python" in tools else None, "xcode": xcode}
    numbers |= {key: [Version(text)] for key, text in others.items() if text}
    numbers["capabilities"] = [Version(capability) for capability in cards]
    for limit in catalog.limits:
        if _holds(limit.when, numbers):
            key = next(iter(limit.when))
            yield from _breaches(key, f"{key} {numbers[key][0]}", limit, numbers)
    for tool in tools.values():
        yield from _breaches(tool.kind, str(tool), Limit(when={}, needs=tool.accepts), numbers)


def _holds(ranges: Mapping[str, SpecifierSet], numbers: Mapping[str, list[Version]]) -> bool:
    return all(any(n in allowed for n in numbers.get(key, ())) for key, allowed in ranges.items())


def _breaches(
    kind: str, subject: str, limit: Limit, numbers: Mapping[str, list[Version]]
) -> Iterator[Finding]:
    for key, allowed in limit.needs.items():
        for number in numbers.get(key, ()):
            if number not in allowed:
                cause = f"{subject} works with {key} {allowed}, not {number}. {limit.because}"
                cure = f"Change {kind} or {key}."
                if key == "xcode":
                    cure = "Install such an Xcode, and choose it with xcode-select."
                elif key == "numpy":
                    cure = f"Use a pinned Python, or run in yours: pip install 'numpy{allowed}'"
                yield Finding(f"{kind}-accepts-{key}", limit.severity, cause.strip(), cure)
