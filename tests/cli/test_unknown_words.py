"""A word that is no task, flag or value gets the nearest that is."""

import runpy
import shlex
import sys

import pytest
from invoke.program import Program

from tests.support.command import INVOKE, ROOT, call
from tests.support.plans import plan_for
from tfrevive.core.errors import BadInput


@pytest.fixture(scope="module")
def tasks():
    return runpy.run_path(str(ROOT / "tasks.py"))["namespace"]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("biuld", "There is no task 'biuld'.\nDid you mean 'build'?"),
        ("setup_toolchain", "Did you mean 'setup-toolchain'?"),
        ("zzz", "Choose from: audit, build, bundle"),
        ("''", "There is no task ''"),
        ('"it\'s\x1b[2J"', "There is no task 'it's\\x1b[2J'"),
        ("--help instal", "Did you mean 'install'?"),
        ("instal --help", "Did you mean 'install'?"),
        ("help", "Run `tf-revive --help`"),
        ("cc35", "run `tf-revive build --target=cc35`"),
        ("configure biuld", "Did you mean 'build'?"),
        ("build --tagret=cc30", "`build` has no flag --tagret.\nDid you mean '--target'?"),
        ("build --bazel_arg=--copt=-O1", "Did you mean '--bazel-arg'?"),
        ("build -target cc30", "Did you mean '--target'?"),
        ("build --dry-run", "Did you mean '--dry'?"),
        ("install --wiht pandas", "Did you mean '--with'?"),
        ("build --cuda=10.2", "Write --set cuda=10.2"),
        ("build --into=x", "It belongs to: install."),
        ("--target=cc30 plan", "after the task's name: tf-revive plan --target"),
        ("--lsit", "Did you mean '--list'?"),
        ("build --force=true", "Write --force alone"),
        ("build --target", "--target needs a value"),
        ("build --disk-cache", "--disk-cache needs a value"),
        ("build cc30", "Write --target=cc30"),
        ("build cc3", "Did you mean --target=cc30?"),
        ("build target=cc30", "Write --target=cc30"),
        ("plan json", "Write --json"),
        ("build cuda=10.2", "Write --set=cuda=10.2"),
        ("build lite-c", "Write --artifact=lite-c"),
        ("test //tensorflow/core:all", "Write --tests=//tensorflow/core:all"),
        ("audit 'my file.whl'", "Write --wheel='my file.whl'"),
        ("install official-2.14", "Write --route=official-2.14"),
        ("install ~/tensorflow", "--into='~/tensorflow'"),
        ("install env", "--into=env"),
        ("fetch mirror", "--to=mirror"),
        ("plan -- --target=cc35", "Leave out the `--`"),
        ("--list plan", "write --help plan"),
        ("--list paln", "Did you mean 'plan'?"),
        ("explain build.log", "--log=build.log"),
        ("explain -", "--log=-"),
        ("doctor 'GTX 780'", "--gpu='GTX 780'"),
        ("clean everything", "Choose from: --downloads, --yes."),
        ("build https://ann:s3cret@127.0.0.1/", "'https://127.0.0.1/' is neither"),
    ],
)
def test_a_wrong_command_line(tasks, capsys, monkeypatch, typed, words):
    monkeypatch.setattr(sys, "dont_write_bytecode", sys.dont_write_bytecode)
    with pytest.raises(SystemExit) as ending:
        Program(namespace=tasks).run(["tf-revive", *shlex.split(typed)])
    shown = capsys.readouterr()
    assert (ending.value.code, shown.out) == (1, "")
    assert shown.err.startswith("error: ")
    assert words in shown.err
    assert "No idea" not in shown.err
    assert "s3cret" not in shown.err


@pytest.mark.parametrize(
    "argv", [INVOKE, [*INVOKE, "--help"], [sys.executable, "-m", "tfrevive"]], ids=["", "help", "m"]
)
def test_each_way_in(argv, tmp_path):
    assert "Did you mean 'doctor'?" in call(*argv, "docter", cwd=tmp_path, expect=1).stderr


@pytest.mark.parametrize(
    ("words", "guess"),
    [
        ("cc30 cuda=10.3", "'10.2.89'"),
        ("cc30 python=3.99", "'3.11."),
        ("cc30 tensorflow=2.3.99", "'2.3."),
        ("cc30-retarget tensorflow=2.10.0", "'2.10.1'"),
    ],
)
def test_an_unknown_version(words, guess):
    with pytest.raises(BadInput) as refusal:
        plan_for(*words.split())
    assert refusal.value.cure.startswith(f"Did you mean {guess}")


def test_a_misspelt_march_is_noticed_by_the_plan():
    def cures(march):
        findings = plan_for("cpu-noavx", f"march={march}").findings
        return [it.cure for it in findings if it.id == "march-unknown"]

    assert cures("nehalme")[0].startswith("Did you mean 'nehalem'?")
    assert cures("znver3") == cures("native") == cures("corei7") == []
