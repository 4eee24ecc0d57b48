"""The reference's tables agree with the tasks."""

import re
import runpy

from tests.support.command import ROOT

TEXT = (ROOT / "docs/reference/tasks.md").read_text()
CONTEXTS = runpy.run_path(str(ROOT / "tasks.py"))["namespace"].to_contexts()


def rows(heading):
    """The cells of the table whose first column has that heading."""
    table = re.search(rf"^\| {heading} \|.*\n.*\n((?:\|.*\n)+)", TEXT, re.M)[1]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]


def flags_in(cell):
    return set(re.findall(r"--[\w-]+", cell))


def test_each_task_has_its_flags():
    groups = {name: flags_in(cell) for name, cell in rows("Group")}
    listed = {
        task.strip("`"): flags_in(own).union(*(groups[it] for it in re.findall(r"\w+", shared)))
        for task, _, shared, own in rows("Task")
    }
    assert listed == {context.name: set(context.flags) for context in CONTEXTS}


def test_each_flag_is_explained_and_shows_whether_it_takes_a_value():
    listed = {cell.strip("`").split()[0]: " " in cell for cell, _ in rows("Flag")}
    assert listed == {name: it.takes_value for c in CONTEXTS for name, it in c.flags.items()}
