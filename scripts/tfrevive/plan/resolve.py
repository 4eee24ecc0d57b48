"""Turns a target's name and --set overrides into a Target with real tools."""

import codecs
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import (
    REPLACE,
    REPOSITORY_NAME,
    SETTABLE_KEYS,
    TOOL_KEYS,
    Catalog,
    Own,
    Setting,
    Target,
    Tool,
    repository_key,
)
from tfrevive.core.errors import BadInput, suggest
from tfrevive.core.folders import user_path
from tfrevive.plan.own_tools import own_tool, supplied_tool

DEFAULT_TARGET = "cc30"
NONE = "none"
LARGEST_PATCH = 16 << 20
# The start of a change in a unified, a context and a plain diff, and git's changes without lines.
_CHANGE = re.compile(
    rb"^[ \t]{0,16}(\+\+\+ .*\n[ \t]*@@ -\d|\*{15}|\d+(,\d+)?[acd]\d.*\n[<>]|diff --git )", re.M
)
_OPTIONAL = ("cuda", "cudnn", "computecpp", "features", "patches")
ONLY_WITH_CUDA = ("cudnn", "nvcc-gcc", "capabilities")
_YES, _NO = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def resolve_target(
    catalog: Catalog, name: str, overrides: Iterable[str] = (), called: str | None = None
) -> Target:
    if name not in catalog.targets:
        raise BadInput(f"There is no target '{name}'.", suggest(name, catalog.targets))
    given = dict(map(_override, overrides))
    settings = _settings(name, catalog.targets[name], given)
    system = settings["system"].text if "system" in settings else "Linux"
    tools: dict[str, Tool] = {}
    for key, kind in TOOL_KEYS.items():
        if key in settings:
            tools[key] = _tool(catalog, kind, settings[key], tools, catalog.targets[name].get(key))
    if system == "Linux":
        tools["helpers"] = list(catalog.tools["helpers"].values())[-1]
    release = tools["tensorflow"].release
    replaced = {k.removeprefix(REPLACE): v for k, v in settings.items() if k.startswith(REPLACE)}
    repositories = {
        repository: Setting(label, f"{tools['tensorflow']}: repository {repository}", Path())
        for repository, label in {**release.repositories, **release.rehearsal}.items()
    }
    for repository, setting in (repositories | replaced).items():
        if not re.fullmatch(REPOSITORY_NAME, repository):
            cure = "Use the name that tensorflow/workspace.bzl gives it, such as llvm-project."
            raise BadInput(f"{setting.where}: '{repository}' is not a repository's name.", cure)
        tools[repository_key(repository)] = _tool(catalog, "repository", setting, tools, None)
    return Target(
        name=called or name,
        summary=catalog.describe(name)["summary"],
        evidence=catalog.describe(name)["evidence"],
        tools=tools,
        capabilities=_capabilities(settings["capabilities"]) if "cuda" in tools else (),
        march=_march(settings["march"]) if "march" in settings else "x86-64",
        xla="xla" in settings and _switch(settings["xla"]),
        system=system,
        features=_features(settings.get("features"), tools["tensorflow"]),
        patches=_patches(settings.get("patches")),
        replaced=tuple(replaced),
        base=name,
        overrides=tuple(f"{key}={setting.text}" for key, setting in given.items()),
    )


def _settings(
    name: str, written: Mapping[str, Setting], given: Mapping[str, Setting]
) -> dict[str, Setting]:
    settings = {
        key: setting
        for key, setting in {**written, **given}.items()
        if not (key in _OPTIONAL and setting.text.strip().lower() in (NONE, ""))
    }
    if "cuda" not in settings:
        for key in ONLY_WITH_CUDA:
            if settings.pop(key, None) and key in given:
                cure = "Leave it out, or use a CUDA target such as cc30."
                raise BadInput(f"--set {key} means nothing to {name}, which has no CUDA.", cure)
        return settings
    if "computecpp" in settings:
        raise BadInput(
            f"{settings['computecpp'].where}: {name} would use both CUDA and SYCL.",
            "Set cuda or computecpp to none.",
        )
    if "capabilities" not in settings:
        cause = f"{settings['cuda'].where}: {name} has CUDA but no capabilities."
        raise BadInput(cause, "Set capabilities, such as 3.0.")
    return {"nvcc-gcc": settings["host-gcc"], **settings}


def find_tool(
    catalog: Catalog, kind: str, prefix: str, chosen: Mapping[str, Version]
) -> Tool | None:
    """The newest entry whose label starts with `prefix`, preferring one that suits `chosen`."""

    def preference(tool: Tool) -> tuple[bool, bool, Version]:
        suits = all(
            chosen[key] in allowed for key, allowed in tool.accepts.items() if key in chosen
        )
        return tool.label == prefix, suits, tool.number or Version("0")

    pattern = re.compile(re.escape(prefix) + r"($|[.+])")
    matches = [tool for tool in catalog.tools[kind].values() if pattern.match(tool.label)]
    return max(matches, key=preference, default=None)


def _override(text: str) -> tuple[str, Setting]:
    key, _, value = (part.strip() for part in text.partition("="))
    if key not in SETTABLE_KEYS and not key.startswith(REPLACE):
        cure = suggest(key, [*SETTABLE_KEYS, f"{REPLACE}NAME"])
        raise BadInput(f"--set {text}: '{key}' is not a key.", cure)
    if not value:
        raise BadInput(f"--set {text} has no value.", f"Write --set {key}=VALUE.")
    return key, Setting(value, f"--set {key}", Path())


def _tool(
    catalog: Catalog, kind: str, setting: Setting, chosen: Mapping[str, Tool], usual: Setting | None
) -> Tool:
    text = setting.text.strip()
    path = user_path(text, setting.base)
    numbers = {key: tool.number for key, tool in chosen.items() if tool.number}
    if "/" not in text and (tool := find_tool(catalog, kind, text, numbers)):
        return supplied_tool(tool) if isinstance(tool.source, Own) else tool
    if "/" in text or (text and path.exists()):
        model = find_tool(catalog, kind, usual.text, numbers) if usual else None
        return own_tool(catalog, kind, path, setting.where, model)
    raise BadInput(
        f"{setting.where}: the catalogue has no {kind} '{text}'.",
        f"{suggest(text, catalog.tools[kind])} Or give the path of your own.",
    )


def _features(setting: Setting | None, tensorflow: Tool) -> tuple[str, ...]:
    offered = [*tensorflow.release.optional, *tensorflow.release.built_in]
    words = re.findall(r"[^\s,]+", setting.text.lower()) if setting else []
    for word in words:
        if setting and word not in offered:
            cause = f"{setting.where}: {tensorflow} has no optional feature '{word}'."
            raise BadInput(cause, suggest(word, [*offered, NONE]))
    return tuple(sorted({*words, *tensorflow.release.built_in}))


def _patches(setting: Setting | None) -> tuple[Path, ...]:
    if not setting:
        return ()
    files = [user_path(text.strip(), setting.base) for text in setting.text.split(",")]
    for file in files:
        if not file.is_file() or file.stat().st_size > LARGEST_PATCH:
            cure = "List patch files of up to 16 MiB each, with commas between."
            raise BadInput(f"{setting.where}: {file} is not a patch file.", cure)
        if mistake := _not_a_diff(file.read_bytes()):
            raise BadInput(f"{setting.where}: {file} {mistake[0]}.", mistake[1])
    return tuple(files)


def _not_a_diff(data: bytes) -> tuple[str, str] | None:
    """What it is instead, and the cure."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "is UTF-16 text", "Save it again as UTF-8, or use `git diff --output=FILE`."
    if re.match(rb"(?i)\W{0,99}<(!doctype|html)", data):
        return "is a web page", "Save the raw file. On GitHub, add .patch to a commit's address."
    if _CHANGE.search(data):
        return None
    if _CHANGE.search(data.replace(b"\r", b"\n")):
        return "has lines that end in a carriage return alone", "Save it with Unix line ends."
    return (
        "holds no diff" if data.strip() else "is empty",
        "Write one with `git diff` or `diff -u`.",
    )


def _capabilities(setting: Setting) -> tuple[str, ...]:
    found = set()
    for word in re.split(r"[\s,;]+", setting.text.strip(" ,;")):
        match = re.fullmatch(r"(?:sm_?|compute_)?([1-9]|1[0-2])\.?([0-9])", word.lower())
        if not match:
            cure = "Write each as major.minor, with commas between: 3.0,3.5"
            raise BadInput(f"{setting.where}: '{word}' is not a compute capability.", cure)
        found.add(f"{match[1]}.{match[2]}")
    return tuple(sorted(found, key=Version))


def _march(setting: Setting) -> str:
    text = setting.text.strip()
    if not re.fullmatch(r"[a-z][a-z0-9_-]*", text):
        cure = "Write one of GCC's CPU names, such as x86-64, core2 or nehalem."
        raise BadInput(f"{setting.where}: '{text}' is not a CPU name.", cure)
    return text


def _switch(setting: Setting) -> bool:
    word = setting.text.lower()
    if word not in _YES + _NO:
        raise BadInput(
            f"{setting.where}: '{setting.text}' is not a switch.", "Write true or false."
        )
    return word in _YES
