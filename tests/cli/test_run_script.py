"""scripts/run, on a PATH where the Pythons are stand-in scripts."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.command import ROOT, call
from tests.support.needs import program

TOO_OLD = "#!/bin/sh\nexit 1\n"
# Passes the version check, and makes a virtualenv whose Python is itself.
NEW_ENOUGH = """#!/bin/sh
[ "$1" != -I ] || shift
echo "${0##*/} $2" >> "$HOME/calls"
if [ "$2" = pip ]; then echo "$*" > "$HOME/installed"; fi
if [ "$2" = venv ]; then mkdir -p "$3/bin" && cp "$0" "$3/bin/python"; fi
"""


@pytest.fixture
def run(tmp_path):
    project, programs = tmp_path / "my project", tmp_path / "bin"
    (project / "scripts").mkdir(parents=True)
    programs.mkdir()
    for name in ("scripts/run", "pyproject.toml"):
        shutil.copy(ROOT / name, project / name)
    for name in ("dirname", "cksum", "cat", "mkdir", "cp", "mv", "printenv"):
        (programs / name).symlink_to(shutil.which(name))
    add(programs / "python3", TOO_OLD)
    env = {"PATH": programs, "HOME": tmp_path, "PYENV_ROOT": "", "TF_REVIVE_PYTHON": ""}
    return lambda name="printenv", expect=0, **more: call(
        project / "scripts/run", name, "PATH", cwd=tmp_path, env=env | more, expect=expect
    )


def add(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    file.chmod(0o755)


def test_with_only_an_old_python_it_says_how_to_get_one_without_root(run, tmp_path):
    assert 'bash Miniforge3-Linux-x86_64.sh -b -p "$HOME/miniforge3"' in run(expect=1).stderr
    assert "is not Python 3.10" in run(expect=2, TF_REVIVE_PYTHON="python3").stderr
    assert not (tmp_path / "my project/.venv").exists()


@pytest.mark.parametrize(
    "place", ["bin/python3.12", "miniforge3/bin/python3", ".pyenv/versions/3.11.7/bin/python3"]
)
def test_it_finds_a_newer_python_and_makes_the_virtualenv_once(run, tmp_path, place):
    add(tmp_path / place, NEW_ENOUGH)
    assert run().stdout.startswith(f"{tmp_path}/my project/.venv/bin:")
    run()
    assert (tmp_path / "calls").read_text().count(" venv\n") == 1
    with (tmp_path / "my project/pyproject.toml").open("a") as file:
        file.write("# changed\n")
    run()
    calls = (tmp_path / "calls").read_text()
    assert (calls.count(" venv\n"), calls.count(" pip\n")) == (1, 2)


def test_a_virtualenv_of_the_users_own_is_kept(run, tmp_path):
    add(tmp_path / "bin/python3.12", NEW_ENOUGH)
    add(tmp_path / "my project/.venv/bin/python", "mine")
    add(tmp_path / "my project/.venv.kept/notes", "mine too")
    assert "is kept as" in run().stderr
    assert (tmp_path / "my project/.venv.kept+/bin/python").read_text() == "mine"


def test_a_failed_install_is_not_taken_for_a_finished_one(run, tmp_path):
    add(tmp_path / "bin/python3.12", NEW_ENOUGH + '[ "$2" != pip ]\n')
    for _ in range(2):
        assert "pip could not install" in run(expect=1).stderr


def test_it_installs_only_what_a_user_needs_and_explains_what_is_absent(run, tmp_path):
    add(tmp_path / "bin/python3.12", NEW_ENOUGH)
    assert "scripts/run nox -s tests" in run("pytest", expect=127).stderr
    assert (tmp_path / "installed").read_text().endswith(f" --editable {tmp_path}/my project\n")
    assert "scripts/run invoke build" in run("build", expect=127).stderr


def test_two_first_runs_at_once_make_one_virtualenv(run, tmp_path):
    for name in ("flock", "sleep"):
        (tmp_path / "bin" / name).symlink_to(program(name))
    add(tmp_path / "bin/python3.12", NEW_ENOUGH + '[ "$2" != venv ] || sleep 0.2\n')
    with ThreadPoolExecutor() as pool:
        list(pool.map(run, ["printenv"] * 2))
    calls = (tmp_path / "calls").read_text()
    assert (calls.count(" venv\n"), calls.count(" pip\n")) == (1, 1)


@pytest.mark.parametrize(("name", "flag"), [("invoke", "--search-root"), ("nox", "--noxfile")])
def test_the_tasks_are_found_from_any_folder(run, tmp_path, name, flag):
    add(tmp_path / "bin/python3.12", NEW_ENOUGH)
    add(tmp_path / "bin" / name, '#!/bin/sh\necho "$@"')
    assert run(name).stdout.startswith(f"{flag} {tmp_path}/my project")


@pytest.mark.parametrize("name", ["invoke", "tf-revive"])
def test_it_tells_the_task_how_it_was_typed(run, tmp_path, name):
    add(tmp_path / "bin/python3.12", NEW_ENOUGH)
    add(tmp_path / "bin" / name, "#!/bin/sh\nprintenv TF_REVIVE_RUN")
    assert run(name).stdout == f"{tmp_path}/my project/scripts/run\n"
