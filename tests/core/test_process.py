import subprocess
import sys
import time
from pathlib import Path

import pytest

from tfrevive.core.errors import ReviveError
from tfrevive.core.process import clean_environment, network_settings, run

ENV = clean_environment()


def is_running(pid):
    for _ in range(100):
        status = Path(f"/proc/{pid}/stat")
        if not status.exists() or ") Z " in status.read_text():
            return False
        time.sleep(0.05)
    return True


def test_arguments_stay_text():
    words = ["a b", "$(touch x)", "*", "'", ";", "é"]
    assert run(["printf", "%s\\n", *words], env=ENV).output.splitlines() == words


def test_standard_input_is_closed():
    assert run(["sh", "-c", "read answer"], env=ENV, timeout=20).code == 1


def test_the_users_environment_is_not_inherited(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/somewhere")
    names = {line.split("=")[0] for line in run(["env"], env=clean_environment()).output.split()}
    assert names == {"PATH", "LC_ALL", "PYTHONNOUSERSITE"}


def test_only_proxy_and_certificate_settings_pass_through(monkeypatch):
    for name in ("HTTPS_PROXY", "SSL_CERT_FILE", "CC", "PYTHONPATH", "CONDA_PREFIX"):
        monkeypatch.setenv(name, "x")
    assert {n for n, v in network_settings().items() if v == "x"} == {
        "HTTPS_PROXY",
        "SSL_CERT_FILE",
    }


def test_the_log_is_whole_and_memory_holds_a_tail(tmp_path):
    result = run(["seq", "5000"], env=ENV, log=tmp_path / "log", keep=3)
    assert result.output == "4998\n4999\n5000\n"
    assert (tmp_path / "log").read_text().split()[3:] == [str(n) for n in range(1, 5001)]


def test_a_time_limit_stops_grandchildren_too():
    result = run(["sh", "-c", "sleep 600 & echo $!; wait"], env=ENV, timeout=0.5)
    assert (result.ok, result.ending) == (False, "ran past its time limit")
    assert not is_running(int(result.output))


@pytest.mark.parametrize(
    ("script", "sigint"),
    [("echo $$; exec sleep 600", "SIG_IGN"), ("sleep 600 & echo $!; wait", "default_int_handler")],
    ids=["as a background job", "a grandchild"],
)
def test_a_child_does_not_outlive_a_kill_9(script, sigint):
    code = (
        "import signal, sys, time; from tfrevive.core.process import run;"
        f"from tfrevive.cli.exits import reporting; signal.signal(signal.SIGINT, signal.{sigint});"
        "tell = lambda line: (time.sleep(0.3), print(line, end='', flush=True));"
        "reporting()(run)(['sh', '-c', sys.argv[1]], env={'PATH': '/usr/bin:/bin'}, watch=tell)"
    )
    with subprocess.Popen([sys.executable, "-c", code, script], stdout=subprocess.PIPE) as parent:
        child = int(parent.stdout.readline())
        parent.kill()
    assert not is_running(child)


def test_credentials_reach_the_program_but_not_the_log(tmp_path):
    words = ["--remote_cache=http://ann:s3cret@127.0.0.1", "--remote_header=A=Bearer s3cret", "--x"]
    script = 'echo "$@" | tee given; exit 1'
    result = run(["sh", "-c", script, "sh", *words], env=ENV, cwd=tmp_path, log=tmp_path / "log")
    assert (tmp_path / "given").read_text().count("s3cret") == 2
    assert result.output == "--remote_cache=http://127.0.0.1 --remote_header=A=<hidden> --x\n"
    assert "s3cret" not in (tmp_path / "log").read_text() + str(result)


def test_endless_output_is_stopped(tmp_path):
    result = run(["yes"], env=ENV, log=tmp_path / "log", most_lines=100)
    assert (result.ok, result.ending) == (False, "ran past its output limit")
    assert (tmp_path / "log").read_text().count("y\n") == 100


def test_a_failure_shows_the_command_its_last_words_and_the_log(tmp_path):
    result = run(["sh", "-c", "printf 'bad \\377 byte'; exit 3"], env=ENV, log=tmp_path / "log")
    with pytest.raises(ReviveError) as caught:
        result.check("The step", "Do this.")
    for text in (
        "The step exited with status 3",
        "| bad \ufffd byte",
        f"{tmp_path}/log",
        "Do this.",
    ):
        assert text in str(caught.value)


def test_a_long_line_is_cut_in_the_excerpt_and_whole_in_the_log(tmp_path):
    code = "raise SystemExit('start' + 200_000 * 'x' + 'end')"
    excerpt = run([sys.executable, "-c", code], env=ENV, log=tmp_path / "log").tail()
    assert (excerpt[:10], excerpt[-4:], len(excerpt) < 1100) == ("  | startx", "xend", True)
    assert 200_000 * "x" in (tmp_path / "log").read_text()


def test_a_missing_program_is_named():
    with pytest.raises(ReviveError, match="Cannot run /no/such/program"):
        run(["/no/such/program"], env=ENV)
