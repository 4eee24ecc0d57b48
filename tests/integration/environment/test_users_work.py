"""An environment in use, with real pip and small stand-in wheels."""

import pytest

from tests.support.command import call
from tests.support.stand_in_wheels import WORKING, package, stand_in_distribution
from tfrevive.core.errors import ReviveError
from tfrevive.core.ownership import inventory
from tfrevive.toolchain.sources import Sources
from tfrevive.workflows.environment import InstallOptions, make_environment

OFFLINE = Sources(offline=True)


def test_installing_again_keeps_the_users_work_and_a_failure_changes_nothing(cache, tmp_path):
    env = tmp_path / "my env"
    python, activate = env / "venv/bin/python", env / "activate"
    make_environment(stand_in_distribution(tmp_path), InstallOptions(env, cache, OFFLINE))
    mine = package(tmp_path, "mine", WORKING)
    call(python, "-m", "pip", "install", "--no-index", mine, cwd=tmp_path)
    (module,) = env.glob("venv/lib/*/site-packages/tfrevive_demo.py")
    module.write_text(edited := f"{WORKING}# my own fix")
    activate.write_text(script := f"{activate.read_text()}export MINE=1\n")

    (private := env / "venv/private").mkdir(0o700)

    before = inventory(env / "venv")
    with pytest.raises(ReviveError, match="does not work"):
        make_environment(
            stand_in_distribution(tmp_path, "broken"), InstallOptions(env, cache, OFFLINE)
        )
    assert inventory(env / "venv") == before

    # The same version, and from inside the environment's own folder.
    newer = stand_in_distribution(env / "wheel", f"{WORKING}NEWER = 1")
    make_environment(newer, InstallOptions(env, cache, OFFLINE))
    assert newer.contents.path.exists()
    assert module.read_text().endswith("NEWER = 1")
    assert activate.read_text() == script
    assert private.stat().st_mode & 0o777 == 0o700
    assert [file.read_text() for file in env.glob("venv.kept/**/*.py")] == [edited]
    shown = call("sh", "-ec", '. "$0"; mine; tfrevive_demo; pip list', activate, cwd=tmp_path)
    assert shown.stdout.startswith("a script\na script\n")

    # A virtualenv of another Python cannot be carried on, and is kept whole.
    module.parents[1].rename(env / "venv/lib/python3.5")
    before = inventory(env / "venv")
    make_environment(newer, InstallOptions(env, cache, OFFLINE))
    assert inventory(env / "venv.kept-2") == before
    assert call(env / "venv/bin/tfrevive_demo", cwd=tmp_path).stdout == "a script\n"
