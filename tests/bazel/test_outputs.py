import pytest

from tests.support.plans import plan_for
from tfrevive.bazel.outputs import make_folder
from tfrevive.core.errors import ReviveError


def gathered(tmp_path, made):
    """The folder for some labels and their outputs. Each file holds the path that it came from."""
    labels = ", ".join(f'"{label}"' for label in made)
    (tmp_path / "mine.toml").write_text(f"[tensorflow.demo]\nartifacts.mine = [{labels}]")
    plan = plan_for("demo", toolchains=tmp_path / "mine.toml", artifact="mine")
    lines = []
    for label, paths in made.items():
        lines += [f"Target {label} up-to-date:", *(f"  {path}" for path in paths)]
        for path in paths:
            (plan.layout.tree / path).parent.mkdir(parents=True, exist_ok=True)
            (plan.layout.tree / path).write_text(path)
    (tmp_path / "log").write_text("\n".join([*lines, ""]))
    folder = make_folder(plan, "0", tmp_path, tmp_path / "log")
    return {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}


def test_outputs_of_one_name_in_two_packages_both_arrive(tmp_path):
    made = {"//a:x": ["bazel-bin/a/api.h", "bazel-bin/a/only.h"], "//b:x": ["bazel-bin/b/api.h"]}
    assert gathered(tmp_path, made) == {
        "a/api.h": "bazel-bin/a/api.h",
        "b/api.h": "bazel-bin/b/api.h",
        "only.h": "bazel-bin/a/only.h",
    }


def test_one_output_of_two_labels_stays_at_the_top(tmp_path):
    made = {"//a:x": ["bazel-bin/a/api.h"], "//a:y": ["bazel-bin/a/api.h"]}
    assert gathered(tmp_path, made) == {"api.h": "bazel-bin/a/api.h"}


def test_a_label_that_makes_nothing_is_an_error(tmp_path):
    with pytest.raises(ReviveError, match="makes no files"):
        gathered(tmp_path, {"//a:x": []})
