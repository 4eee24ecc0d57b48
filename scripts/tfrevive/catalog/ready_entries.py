"""Reads the entries of ready builds, which are installed as they are."""

from collections.abc import Mapping

from tfrevive.catalog.entries import version_range
from tfrevive.catalog.model import Ready, Tool
from tfrevive.core.errors import suggest
from tfrevive.core.table import Table

_TENSORFLOWS = ("official-wheel", "tensorflow-wheel", "conda-tensorflow")
_LIBRARIES = ("nvidia-wheels", "cuda-runtime", "cudnn", "cudnn-runtime")
_WITH_CUDA = ("capabilities", "cuda", "driver")
_KEYS = (*_TENSORFLOWS, "python", *_LIBRARIES, *_WITH_CUDA, "glibc", "avx", "evidence")

Tools = Mapping[str, Mapping[str, Tool]]


def read_ready(name: str, entry: Table, tools: Tools) -> Ready:
    entry.allow(_KEYS)
    kinds = [kind for kind in _TENSORFLOWS if kind in entry]
    if len(kinds) != 1:
        cure = f"Give exactly one of: {', '.join(_TENSORFLOWS)}."
        raise entry.mistake(_TENSORFLOWS[0], "does not name one TensorFlow", cure)
    tensorflow = _tool(entry, kinds[0], tools)
    python = tensorflow if kinds[0] == "conda-tensorflow" else _tool(entry, "python", tools)
    libraries = tuple(_tool(entry, kind, tools) for kind in _LIBRARIES if kind in entry)
    for key in ("glibc", *(_WITH_CUDA if libraries else ())):
        entry.need(key, str)
    cards = entry.need("capabilities", str) if libraries else None
    ready = Ready(
        name=name,
        tensorflow=tensorflow,
        python=python,
        libraries=libraries,
        capabilities=None if cards is None else version_range(cards, entry, "capabilities"),
        cuda=entry.dotted("cuda"),
        driver=entry.dotted("driver"),
        glibc=entry.dotted("glibc") or "",
        avx=entry.need("avx", bool),
        evidence=entry.get("evidence", str) or "Not tested.",
        lock=entry.file.parent / "locks" / f"pip-{name}.toml",
    )
    if ready.kind == "official" and not ready.wheel:
        raise entry.mistake("python", f"is {python.version}", "Name one that has a listed wheel.")
    return ready


def _tool(entry: Table, kind: str, tools: Tools) -> Tool:
    if (label := entry.need(kind, str)) not in tools[kind]:
        raise entry.mistake(kind, f"is {label!r}, which has no entry", suggest(label, tools[kind]))
    return tools[kind][label]
