"""`invoke explain`, as a user runs it."""

import json
import subprocess

import pytest

from tests.diagnose.logs import HARMLESS
from tests.support.command import INVOKE, call
from tfrevive.core.errors import BadInput
from tfrevive.workflows.explain import explain
from tfrevive.workflows.options import Options

OLD_GLIBC = "ImportError: /lib64/libm.so.6: version `GLIBC_2.27' not found"


@pytest.fixture
def report(tmp_path, capsys):
    def run(text):
        log = tmp_path / "my build.log"
        log.write_text(text, encoding="utf-8")
        explain(Options(log=str(log)))
        return capsys.readouterr().out

    return run


def test_a_piped_log_gives_json_and_exit_code_0(tmp_path):
    log = f"$ python\n{OLD_GLIBC}\nFailed to load the native TensorFlow runtime.\n"
    command = [*INVOKE, "explain", "--log", "-", "--json"]
    done = subprocess.run(
        command, input=log.encode(), cwd=tmp_path, capture_output=True, check=True
    )
    root, consequence = json.loads(done.stdout)["findings"]
    assert (root["id"], root["severity"]) == ("glibc-too-old", "error")
    assert (root["line"], root["line_number"]) == (OLD_GLIBC, 2)
    assert root["versions"] == {"wanted glibc": "2.27"}
    assert consequence["follows"] == "glibc-too-old"


def test_a_missing_log_is_exit_code_2(tmp_path):
    result = call(*INVOKE, "explain", "--log=absent.log", cwd=tmp_path, expect=2)
    assert "absent.log" in result.stderr
    assert result.stdout == ""


def test_a_terminal_that_knows_only_ascii_is_no_obstacle(tmp_path):
    (tmp_path / "a.log").write_text("tar: 设备上没有空间", encoding="utf-8")
    result = call(
        *INVOKE, "explain", "--log=a.log", cwd=tmp_path, env={"PYTHONIOENCODING": "ascii"}
    )
    assert "[disk-full]" in result.stdout


def test_the_report_has_the_line_the_versions_and_the_cure(report):
    text = report(OLD_GLIBC)
    assert f"line 1: {OLD_GLIBC}" in text
    assert "wanted glibc 2.27" in text
    assert "invoke build" in text
    assert "no known fault" not in text


def test_a_healthy_log_shows_no_known_fault(report):
    assert report("\n".join(HARMLESS.values())) == "This log shows no known fault.\n"


def test_an_unknown_failure_is_pointed_to_and_not_guessed_at(report):
    text = report("INFO: Found 1 target...\nmy_op.cc:4:1: error: stray '@' in program\n")
    assert "no known fault" in text
    assert "line 2: my_op.cc:4:1" in text


def test_an_empty_log_says_how_to_keep_standard_error(report):
    assert "2>&1" in report("\n")


def test_a_log_is_shown_as_text_and_cannot_steer_the_terminal(report):
    text = report("[bold]a[/red] \x1bc\x07\u009b2J b: No space left on device")
    assert "[bold]a[/red]" in text
    assert not set(text) & set("\x1b\x07\u009b")


def test_no_log_and_a_folder_are_refused(tmp_path):
    with pytest.raises(BadInput, match=r"--log build\.log"):
        explain(Options(log=None))
    with pytest.raises(BadInput, match="directory"):
        explain(Options(log=str(tmp_path)))
