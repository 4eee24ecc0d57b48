"""A file of tests that no Nox session collects would pass for ever."""

import re

from tests.support.command import NOX, ROOT, call


def collected(*sessions):
    env = {"PYTEST_ADDOPTS": "--collect-only -qqq"}
    shown = call(*NOX, "-s", *sessions, cwd=ROOT, env=env).stdout
    return set(re.findall(r"^(tests/\S+\.py):", shown, re.MULTILINE))


def test_every_file_of_tests_is_collected():
    files = (ROOT / "tests").rglob("*.py")
    with_tests = (f for f in files if re.search(r"^(def test|class Test)", f.read_text(), re.M))
    expected = {str(file.relative_to(ROOT)) for file in with_tests}
    lines = re.findall(r"^[^#\n]*nox -s ([\w ]+)", (ROOT / ".ci/run").read_text(), re.MULTILINE)
    in_ci = set(" ".join(lines).split()) - {"lint", "types"}
    assert expected == collected(*in_ci, "long", "kernels", "real_graph", "real_build")
