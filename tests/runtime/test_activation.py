import shutil
import venv as venv_module

import pytest

from tests.support.binaries import script
from tests.support.command import call
from tests.support.needs import program
from tfrevive.runtime.activation import guard_venvs_own_scripts, write_activate
from tfrevive.runtime.environment import Environment

USE = """
. "$1"; . "$1"
echo "$PATH|$LD_LIBRARY_PATH|$VIRTUAL_ENV"
PATH=/later:$PATH
deactivate
echo "$PATH|${LD_LIBRARY_PATH-unset}|${VIRTUAL_ENV-unset}"
set | grep -c '^_tf_revive' || true
"""


@pytest.fixture
def environment(tmp_path):
    (folder := tmp_path / "my [tf] *").mkdir()
    return Environment(None, folder, folder / "tools", folder / "log")


@pytest.mark.parametrize("shell", ["dash", "bash", "zsh"])
@pytest.mark.parametrize("earlier", [None, "/mine"])
def test_activate_disturbs_nothing_else(environment, tmp_path, shell, earlier):
    # pyenv-virtualenv has a program of this name, which fails when it is run.
    script(tmp_path / "pyenv/deactivate", "It must not be run.")
    path, venv = f"{tmp_path}/pyenv:/usr/bin:/bin", environment.venv
    env = ["env", "-i", f"PATH={path}", *([f"LD_LIBRARY_PATH={earlier}"] if earlier else [])]
    activate = write_activate(environment, "/cuda:/cudnn")
    shown = call(*env, program(shell), "-euc", USE, shell, activate, cwd=tmp_path).stdout
    assert shown.splitlines() == [
        f"{venv}/bin:{path}|/cuda:/cudnn{f':{earlier}' if earlier else ''}|{venv}",
        f"/later:{path}|{earlier or 'unset'}|unset",
        "0",
    ]


@pytest.mark.parametrize("shell", ["dash", "bash", "zsh"])
def test_what_would_break_python_or_uv_is_changed_until_deactivate(environment, tmp_path, shell):
    show = 'echo "${PYTHONHOME-unset}|$UV_CONSTRAINT"'
    use = [program(shell), "-euc", f'. "$0"; {show}; deactivate; {show}']
    env = {"PYTHONHOME": "/stray", "UV_CONSTRAINT": "/mine.txt"}
    shown = call(*use, write_activate(environment, ""), cwd=tmp_path, env=env).stdout
    ours = (environment.folder / "constraints.txt").as_uri()
    assert shown.splitlines() == [f"unset|{ours} /mine.txt", "/stray|/mine.txt"]


@pytest.mark.parametrize("shell", ["dash", "bash", "zsh"])
@pytest.mark.parametrize("name", ["activate", "venv/bin/activate"])
@pytest.mark.parametrize("change", [shutil.move, shutil.copytree], ids=["moved", "copied"])
def test_elsewhere_it_fails_with_the_cure(environment, tmp_path, shell, name, change):
    into, other = environment.folder, tmp_path / "another place"
    venv_module.create(environment.venv, symlinks=True)
    write_activate(environment, "")
    for _ in range(2):
        guard_venvs_own_scripts(environment.venv, into)
    (tmp_path / "link").symlink_to(into)
    use = [program(shell), "-c", '. "$0"; echo $? "${PATH%%:*}"']
    for way in (into / name, f"link/{name}"):
        assert call(*use, way, cwd=tmp_path).stdout == f"0 {into}/venv/bin\n"
    change(into, other)
    done = call(*use, other / name, cwd=tmp_path)
    assert done.stdout == f"1 {other}/venv/bin\n"
    assert done.stderr.count(f"with the folder {other}\n") == 1


def test_lines_of_the_users_own_stay_when_ours_change(environment):
    file = write_activate(environment, "/cuda")
    file.write_text(f"{file.read_text()}export MINE=1\n")
    text = write_activate(environment, "/another").read_text()
    assert text.endswith("can go below.\nexport MINE=1\n")
    assert "/cuda" not in text
