"""Reads what a source tree adds to each dependency that it downloads. Starlark parses as Python."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

_DECLARING = ("WORKSPACE", "tensorflow/workspace*.bzl", "third_party/**/workspace.bzl")
# A file of another dependency is not here to be copied, so the user's folder must bring its own.
_LABEL = re.compile(r"(?:@|@org_tensorflow)?//([\w./-]*):([\w./+-]+)")


@dataclass(frozen=True)
class Declaration:
    patches: tuple[Path, ...]
    files: Mapping[str, Path]
    """By their path in the repository."""


def declarations(tree: Path) -> dict[str, Declaration]:
    """By repository. The first declaration of a name is the one that TensorFlow's rules keep."""
    found: dict[str, Declaration] = {}
    for file in (file for pattern in _DECLARING for file in sorted(tree.glob(pattern))):
        calls = _calls(file)
        loaded = dict(_loaded(calls, tree))
        for call in calls:
            macro = loaded.get(ast.unparse(call.func))
            given = [*_argument(call, "name"), *(call.args[:1] if macro else ())]
            for name in (text for node in given[:1] for text in _plain_text(node)):
                # A macro such as LLVM's hands the name on to the rule that has the details.
                inner = [c for c in _calls(macro) if _takes_name(c)] if macro else []
                found.setdefault(name, _declaration(tree, [call, *inner[:1]]))
    return found


def _calls(file: Path) -> list[ast.Call]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            module = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        # Bazel will say what is wrong with it.
        return []
    return [node for node in ast.walk(module) if isinstance(node, ast.Call)]


def _loaded(calls: list[ast.Call], tree: Path) -> Iterator[tuple[str, Path]]:
    """The macros that are loaded from a dependency's own workspace.bzl, and their files."""
    for call in calls:
        if ast.unparse(call.func) == "load" and call.args:
            for file in _files(tree, call.args[0]):
                if file.name == "workspace.bzl" and file.is_relative_to(tree / "third_party"):
                    yield from ((word.arg, file) for word in call.keywords if word.arg)


def _takes_name(call: ast.Call) -> bool:
    return any(isinstance(node, ast.Name) for node in _argument(call, "name"))


def _declaration(tree: Path, calls: list[ast.Call]) -> Declaration:
    def arguments(*names: str) -> list[ast.expr]:
        return [node for call in calls for name in names for node in _argument(call, name)]

    files: dict[str, Path] = {}
    for table in arguments("link_files", "additional_build_files"):
        if isinstance(table, ast.Dict):
            for label, path in zip(table.keys, table.values, strict=True):
                files |= dict(zip(_plain_text(path), _files(tree, label or path), strict=False))
    for node in arguments("build_file"):
        files |= dict(zip(["BUILD.bazel"], _files(tree, node), strict=False))
    patches = (file for node in arguments("patch_file") for file in _files(tree, node))
    return Declaration(tuple(patches), files)


def _argument(call: ast.Call, name: str) -> list[ast.expr]:
    return [word.value for word in call.keywords if word.arg == name]


def _plain_text(node: ast.AST) -> list[str]:
    return [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []


def _files(tree: Path, node: ast.AST) -> Iterator[Path]:
    """The files that the labels in an expression name, in order."""
    for text in _plain_text(node):
        if label := _LABEL.fullmatch(text):
            yield tree / label[1] / label[2]
    for child in ast.iter_child_nodes(node):
        yield from _files(tree, child)
