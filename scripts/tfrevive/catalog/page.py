"""Writes the manual's pages of targets and releases, so that they say what the catalogue says."""

import textwrap

from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import SETTABLE_KEYS, Catalog, Ready
from tfrevive.catalog.releases_page import releases_text
from tfrevive.core.folders import PROJECT

PAGE = PROJECT / "docs/reference/targets.md"
RELEASES_PAGE = PAGE.with_name("releases.md")
_OPENING = """\
<!-- Generated from toolchains.toml by `python -m tfrevive.catalog.page`. -->

# Targets

`invoke targets` prints the same list, and `invoke plan --target=NAME` shows one target's whole
recipe. "Run" means by the project's tests. "Read" means that the answers to `./configure` and the
flags were compared with that source. A target that builds from source can also take
[another release](../how-to/choose-a-release.md)."""
_READY = """\
## Ready builds

These are not built. [`install`](../how-to/install.md) takes them as their makers published them.
The cards are those for which TensorFlow, cuDNN and cuBLAS all have code. The versions of glibc and
of the driver are the oldest that will do.

| Route | TensorFlow | Capabilities | Needs | Tested so far |
|---|---|---|---|---|"""


def page_text() -> str:
    catalog = load_catalog()
    targets = (_section(catalog, name) for name in catalog.targets)
    ready = "\n".join([_READY, *map(_ready_row, catalog.ready.values())])
    return "\n\n".join([_OPENING, *targets, ready]) + "\n"


def _ready_row(ready: Ready) -> str:
    cards = ", ".join(sorted(map(str, ready.capabilities or ()), reverse=True)) or "none"
    needs = [f"glibc {ready.glibc}", *(["AVX"] if ready.avx else [])]
    needs += [f"driver {ready.driver}"] if ready.driver else []
    cells = (f"`{ready.name}`", ready.tensorflow.version, cards, ", ".join(needs), ready.evidence)
    return f"| {' | '.join(cells)} |"


def _section(catalog: Catalog, name: str) -> str:
    about, settings = catalog.describe(name), catalog.targets[name]
    pins = (f"`{key}={settings[key].text.lower()}`" for key in SETTABLE_KEYS if key in settings)
    paragraphs = (f"{about['summary']}.", ", ".join(pins), about["evidence"])
    wrapped = (textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs)
    return "\n\n".join([f"## {name}", *wrapped])


if __name__ == "__main__":
    PAGE.write_text(page_text(), encoding="utf-8")
    RELEASES_PAGE.write_text(releases_text(load_catalog()), encoding="utf-8")
