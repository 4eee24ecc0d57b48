"""Two runs into one place, and a run that is killed."""

import os
import signal
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.environment.owner import Owner
from tests.support.command import INVOKE, call


def started(argv, owner, **more):
    env = {**os.environ, **{name: str(it) for name, it in owner.env.items()}}
    return subprocess.Popen(
        list(map(str, argv)), cwd=owner.folder, env=env, start_new_session=True, **more
    )


def kill_when(process, reached):
    with process:
        while not reached():
            assert process.poll() is None
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGKILL)


def test_a_killed_install_leaves_nothing_behind(owner):
    kill_when(
        started(owner.command(f"--wheel={owner.wheel}"), owner), (owner.into / ".draft/venv").exists
    )
    owner.first_install()
    kill_when(started(owner.command("--with=extra"), owner), (owner.into / ".draft/adding").exists)
    owner.install()
    assert not list(owner.into.glob(".draft*"))
    assert not owner.kept()


@pytest.fixture(scope="module")
def bundled(home, tmp_path_factory):
    """The outcomes of two `bundle` at once, by a user with a password and a pip.conf."""
    owner = Owner(folder := tmp_path_factory.mktemp("bundled"))
    entry = 'url = "https://me:s3cret@127.0.0.1/b?sig=s3cret"\nunpack = "program"'
    entry += f'\nsha256 = "{"0" * 64}"\nchecksum-from = "computed"\nfile = "bazel"'
    (folder / "mine.toml").write_text(f'# The password is s3cret.\n[bazel."9.9"]\n{entry}\n')
    (folder / "pip.conf").write_text(f"[global]\nno-deps = true\ntarget = {folder}/astray\n")
    env = {
        "TF_REVIVE_HOME": home,
        "PIP_FIND_LINKS": owner.index,
        "PIP_CONFIG_FILE": folder / "pip.conf",
    }
    owner.env = env
    argv = [*INVOKE, "bundle", f"--wheel={owner.wheel}", "--to=b.tar", "--toolchains=mine.toml"]
    runs = [
        started(argv, owner, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        for _ in range(2)
    ]
    outcomes = sorted((run.communicate()[0], run.returncode)[::-1] for run in runs)
    assert outcomes[0][0] == 0, outcomes[0][1]
    call("tar", "-xf", "b.tar", cwd=folder)
    return folder, outcomes


def test_of_two_bundles_to_one_file_the_second_is_refused(bundled):
    folder, ((first, said), (second, refusal)) = bundled
    assert (first, second) == (0, 2)
    assert "so it is left alone" in refusal
    assert call("sha256sum", "b.tar", cwd=folder).stdout.split()[0] in said


def test_a_bundle_holds_no_password(bundled):
    with tarfile.open(bundled[0] / "b.tar") as archive:
        text = archive.extractfile("b/toolchains/toolchains.toml").read()
    assert b"127.0.0.1" in text
    assert b"s3cret" not in text


def test_two_scripts_at_once_and_after_one_that_was_killed(bundled, owner):
    script = ["sh", bundled[0] / "b/install.sh", owner.into]
    kill_when(started(script, owner), (owner.into / "tools").exists)
    assert list(owner.folder.glob(".tf-revive-*/installer"))
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: call(*script, cwd=owner.folder), range(2)))
    assert sum("Waiting for another run" in run.stderr for run in runs) == 1
    assert not list(owner.folder.glob(".tf-revive-*"))
    assert owner.versions() == {"tfrevive_demo": "1", "base": "1"}
