"""The text of docs/reference/releases.md: each source release, its tools and its bounds."""

import textwrap
from collections.abc import Iterable

from packaging.specifiers import SpecifierSet

from tfrevive.catalog.model import Catalog, Limit, Tool

_OPENING = """\
<!-- Generated from toolchains.toml by `python -m tfrevive.catalog.page`. -->

# Releases

These are the TensorFlow releases that tf-revive can build from source for a CPU or an NVIDIA card.
[Choose a release](../how-to/choose-a-release.md) shows how to ask for one. None of them has been
built in full with tf-revive.

For each release, "brings" lists the tools that come with it, and "accepts" gives the versions that
you may name in their place. The last paragraph says where those bounds were read and what the
project's tests have run. "An op" means that the release's GCC and Python compiled a small
TensorFlow operation, that the official wheel loaded it and computed the right answer, and that a
model then trained on the CPU."""
_LIMITS = """\
## Other limits

`plan` also holds every mix against these rules, whether the tools are pinned or your own.

| With | It needs | Otherwise | Why |
|---|---|---|---|"""


def releases_text(catalog: Catalog) -> str:
    limits = "\n".join([_LIMITS, *map(_limit_row, catalog.limits)])
    return "\n\n".join([_OPENING, *map(_section, catalog.releases), limits]) + "\n"


def _ranges(ranges: Iterable[tuple[str, SpecifierSet]]) -> str:
    def text(allowed: SpecifierSet) -> str:
        return ",".join(sorted(map(str, allowed), reverse=True))

    return ", ".join(f"`{key}{text(allowed)}`".replace(">=0`", "`") for key, allowed in ranges)


def _section(tool: Tool) -> str:
    brings = ", ".join(f"`{key}={label}`" for key, label in tool.release.tools.items())
    paragraphs = (
        f"It brings {brings}.",
        f"It accepts {_ranges(tool.accepts.items())}.",
        tool.release.evidence,
    )
    wrapped = (textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs)
    return "\n\n".join([f"## {tool.version}", *wrapped])


def _limit_row(limit: Limit) -> str:
    outcome = "refused" if limit.severity == "error" else "a warning"
    why = limit.because.replace("<", "&lt;")
    cells = (_ranges(limit.when.items()), _ranges(limit.needs.items()), outcome, why)
    return f"| {' | '.join(cells)} |"
