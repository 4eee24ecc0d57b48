"""Writes docs/reference/targets.md from the catalogue, so that it says what `targets` says."""

import textwrap

from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import SETTABLE_KEYS, Catalog, Ready
from tfrevive.core.folders import PROJECT

PAGE = PROJECT / "docs/reference/targets.md"
_OPENING = """\
<!-- Generated from toolchains.toml by `python -m tfrevive.catalog.page`. -->

# Targets

`invoke targets` prints the same list, and `invoke plan --target=NAME` shows one target's whole
recipe. "Run" means by the project's tests. "Read" means that the answers to `./configure` and the
flags were compared with that source. [Building](building.md#sycl) says more on SYCL and macOS, and
[Retargeting](retargeting.md) on the targets that start from an official wheel."""
_READY = """\
## Ready builds

These are not built. [`install`](installing.md) takes them as their makers published them. The cards
are those for which TensorFlow, cuDNN and cuBLAS all have code, and each version is the least.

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
