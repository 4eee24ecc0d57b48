"""The miniature tree's own ./configure. The tools that it only looks for are empty stand-ins."""

import sys
from dataclasses import replace

import pytest

from tests.support.plans import plan_for
from tfrevive.bazel.configure import ensure_configured
from tfrevive.bazel.tree import ensure_tree
from tfrevive.core.errors import ReviveError
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.setup import prepare_work_folder
from tfrevive.toolchain.sources import Sources


@pytest.fixture
def plan(tmp_path, cache):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvcc").touch()
    made = plan_for("demo", f"python={sys.executable}", f"cuda={tmp_path}")
    provide([made.target.tools["tensorflow"]], cache, Sources(offline=True))
    prepare_work_folder(made)
    ensure_tree(made)
    return made


def answering(plan, **changes):
    answers = {name: value for name, value in {**plan.configure_env, **changes}.items() if value}
    return replace(plan, configure_env=answers)


def failure(plan, **options):
    with pytest.raises(ReviveError) as caught:
        ensure_configured(plan, **options)
    return str(caught.value)


def test_a_question_whose_default_is_known_to_be_right_may_be_asked(plan):
    tools, asking = plan.target.tools, answering(plan, CC_OPT_FLAGS=None)
    assert "it asked" in failure(asking)
    release = replace(plan.target.release, defaults=("Which flags for",))
    tools = {**tools, "tensorflow": replace(tools["tensorflow"], release=release)}
    layout = replace(plan.layout, target=replace(plan.target, tools=tools))
    ensure_configured(replace(asking, layout=layout))
    assert (layout.work / "configured").exists()


def test_it_runs_once_and_again_when_its_result_is_edited(plan, capsys):
    written = plan.layout.tree / ".tf_configure.bazelrc"
    ensure_configured(plan)
    ensure_configured(plan)
    assert capsys.readouterr().err.count("Running ./configure") == 1
    good = written.read_text()
    assert 'TF_CUDA_COMPUTE_CAPABILITIES="5.0"' in good
    for line in ("build --config=xla\n", "build --other\n"):
        written.write_text(good + line)
        ensure_configured(plan)
    assert written.read_text() == good
    assert "--config=xla" in (plan.layout.work / "logs/previous.tf_configure.bazelrc").read_text()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"TF_CUDA_COMPUTE_CAPABILITIES": "five"}, "as 5.2,7.0, not 5.0"),
        ({"TF_ENABLE_XLA": None}, "it turned on XLA"),
        ({"TF_NEED_CUDA": "0"}, "did not turn on --config=cuda"),
        ({"CC_OPT_FLAGS": None}, "it asked: Which flags for --config=opt?"),
    ],
)
def test_a_silent_fallback_is_caught_every_time(plan, changes, words):
    for _ in range(2):
        message = failure(answering(plan, **changes))
        assert "exited with status 0, but" in message
        assert words in message


def test_force_takes_the_default_of_an_unanswered_question(plan, capsys):
    ensure_configured(replace(answering(plan, CC_OPT_FLAGS=None), force=True))
    assert "warning: it asked" in capsys.readouterr().err


def test_an_old_result_does_not_hide_a_run_that_wrote_nothing(plan):
    ensure_configured(plan)
    no_bazel = replace(answering(plan, OTHER="1"), environment={"PATH": "/nowhere"})
    (plan.layout.tree / "configure").write_text('exec "$PYTHON_BIN_PATH" configure.py')
    assert "it wrote no .tf_configure.bazelrc" in failure(no_bazel)


@pytest.mark.parametrize(
    ("script", "limit", "words"),
    [
        ("sleep 600", 0.3, "past its time limit"),
        ("while true; do echo Where is it?; done", 60, "past its output limit"),
        ("echo Bazel is too old; exit 1", 60, "| Bazel is too old"),
    ],
)
def test_a_script_that_hangs_loops_or_fails_is_reported(plan, script, limit, words):
    (plan.layout.tree / "configure").write_text(script)
    assert words in failure(plan, time_limit=limit)
