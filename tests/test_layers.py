"""Imports go one way: a folder uses only itself and the layers below its own."""

import ast
import re
import runpy
from graphlib import TopologicalSorter

import pytest

from tests.support.command import ROOT
from tfrevive.core.folders import PACKAGE

# The manual's table is the one that is enforced.
ROWS = re.findall(r"^\| (\d) \| `(\w+)` \|", (ROOT / "docs/development.md").read_text(), re.M)
LAYERS = {folder: int(number) for number, folder in ROWS}
FILES = sorted(file for file in PACKAGE.glob("*/**/*.py") if PACKAGE / "demo" not in file.parents)


def imports(text):
    """Wherever they stand, in functions too."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "A relative import would hide its folder."
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def breaches(folder, text):
    used = {name.split(".")[1] for name in imports(text) if name.startswith("tfrevive.")}
    return {other for other in used - {folder} if LAYERS.get(other, 99) >= LAYERS[folder]}


def test_every_folder_has_a_layer():
    assert {file.relative_to(PACKAGE).parts[0] for file in FILES} | {"demo"} == set(LAYERS)


def test_no_folder_imports_from_its_own_layer_or_a_higher_one():
    found = {f: breaches(f.relative_to(PACKAGE).parts[0], f.read_text()) for f in FILES}
    assert {file: folders for file, folders in found.items() if folders} == {}


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("from tfrevive.core.files import locked", set()),
        ("def late():\n    from tfrevive.cli import task", {"cli"}),
        ("import tfrevive.runtime.environment", {"runtime"}),
        ("from tfrevive import smoke", {"smoke"}),
    ],
)
def test_the_check_sees_each_form_of_import(text, found):
    assert breaches("bazel", text) == found


def test_each_task_is_a_function_in_workflows():
    tasks = runpy.run_path(str(ROOT / "tasks.py"))["namespace"].task_names
    texts = (file.read_text() for file in PACKAGE.glob("workflows/*.py"))
    functions = {name for text in texts for name in re.findall(r"^def (\w+)", text, re.M)}
    assert {name.replace("-", "_") for name in tasks} <= functions


def test_no_module_imports_itself_in_a_circle():
    """Imports inside functions count too."""
    names = {".".join(f.relative_to(PACKAGE.parent).with_suffix("").parts): f for f in FILES}
    graph = {
        name: {it for used in imports(file.read_text()) for it in (used, used.rpartition(".")[0])}
        & names.keys()
        for name, file in names.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(names)


def asks_for_a_kind(text):
    """By importing its class, or by comparing a route's kind or tier, or a method's name."""
    own_file = any(re.match(r"tfrevive\.routes\.kinds\.\w+\.", name) for name in imports(text))
    compared = (
        ast.unparse(node) for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Compare)
    )
    kinds = r"'(official|conda-forge|retarget|source|ready)'|(route|first|build)\.kind|\.tier\b"
    return own_file or any(re.search(kinds, comparison) for comparison in compared)


def test_nothing_outside_routes_asks_what_kind_a_route_is():
    outside = (file for file in FILES if PACKAGE / "routes" not in file.parents)
    assert [file for file in outside if asks_for_a_kind(file.read_text())] == []
    assert asks_for_a_kind("from tfrevive.routes.kinds.ready import ReadyRoute")
    assert asks_for_a_kind("slow = target.method == 'retarget' or other")
