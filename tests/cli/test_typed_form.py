"""A command in an answer or a cure starts as the user's own command did."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.command import INVOKE, NOX, call

INSTALLED = Path(sys.executable).with_name("tf-revive")
FORMS = {
    "invoke": (INVOKE, ""),
    "tf-revive": ([INSTALLED], ""),
    "'my copy/scripts/run' invoke": (INVOKE, "my copy/scripts/run"),
}


@pytest.mark.parametrize("typed", FORMS)
def test_advice_cures_and_refusals(tmp_path, typed):
    argv, script = FORMS[typed]

    def run(*words, expect=0):
        return call(*argv, *words, cwd=tmp_path, env={"TF_REVIVE_RUN": script}, expect=expect)

    advice = json.loads(run("doctor", "--gpu=Tesla K80", "--json").stdout)
    assert shlex.join(advice["next"]).startswith(f"{typed} install ")
    assert any(f"`{typed} profile`" in finding["cure"] for finding in advice["findings"])
    (tmp_path / "log").write_text("Illegal instruction (core dumped)")
    assert f"`{typed} install " in run("explain", "--log=log").stdout
    assert f"`{typed} doctor`" in run("install", "--into=env", "--gpu=GT 730", expect=2).stderr


@pytest.mark.parametrize(("script", "typed"), [("", "invoke"), ("./run", "./run invoke")])
def test_one_who_typed_nox_is_given_invoke(tmp_path, script, typed):
    refusal = call(*NOX, "-s", "smoke", cwd=tmp_path, env={"TF_REVIVE_RUN": script}, expect=1)
    assert f"`{typed} build " in refusal.stderr
