"""Our constraints and the user's hold for pip, uv and --with. pip.conf leads nothing astray."""

import pytest

from tests.integration.environment.owner import uv
from tests.support.stand_in_wheels import WORKING, package

BOTH_HELD = {"tfrevive_demo": "1", "base": "1", "addon": "1", "extra": "1"}


def test_each_installer_keeps_to_our_constraints_and_to_the_users(owner):
    owner.first_install()
    (mine := owner.folder / "mine.txt").write_text("extra==1\n")
    (config := owner.folder / "pip.conf").write_text(f"[global]\nconstraint = {mine}\n")

    def assert_both_held():
        assert owner.versions() == BOTH_HELD
        owner.shell('"$0/venv/bin/pip" uninstall --yes addon extra')

    for variables in ({"PIP_CONSTRAINT": mine}, {"PIP_CONFIG_FILE": config}):
        owner.shell('"$0/venv/bin/pip" install addon extra', **variables)
        assert_both_held()
        owner.install("--with=addon", "--with=extra", **variables)
        assert_both_held()
    owner.shell(f'. "$0/activate"; {uv()} pip install addon extra', UV_CONSTRAINT=mine)
    assert_both_held()

    # As PowerShell saves it.
    (owner.into / "my-constraints.txt").write_text("extra==1\r\n", "utf-16")
    for installer in ("pip", f"{uv()} pip"):
        owner.shell(f'. "$0/activate"; {installer} install addon extra')
        assert_both_held()
    owner.install("--with=addon extra")
    assert_both_held()


def test_uv_is_refused_where_it_cannot_know_them(owner):
    owner.first_install()
    python = '--python "$0/venv/bin/python"'
    # uv remembers what an interpreter has answered.
    owner.shell(f"{uv()} pip list {python}")
    for line in (f"{uv()} pip install {python}", f'. "$0/venv/bin/activate"; {uv()} pip install'):
        said = " ".join(owner.shell(f"{line} addon", expect=2).split())
        assert f"Run this first: . '{owner.into}/activate'" in said
    owner.shell(f'cd "$0"; {uv()} pip install {python} -c constraints.txt addon')
    assert owner.versions()["base"] == "1"


@pytest.mark.parametrize("redirection", ["no-deps = true", "no-deps = true\ntarget = {}"])
def test_only_the_index_is_taken_from_the_users_pip_conf(owner, redirection):
    kernel = {"ipykernel/__init__.py": "", "ipykernel/kernelapp.py": "import extra"}
    package(owner.index, "ipykernel", WORKING, needs=["extra"], more=kernel)
    lines = [f"find-links = {owner.index}", redirection.format(astray := owner.folder / "astray")]
    (config := owner.folder / "pip.conf").write_text("\n".join(["[global]", *lines]))
    assert "Its kernel loads" in owner.first_install(
        "--kernel", PIP_CONFIG_FILE=config, PIP_FIND_LINKS=""
    )
    assert owner.versions().keys() == {"tfrevive_demo", "base", "ipykernel", "extra"}
    assert not astray.exists()


def test_a_token_reaches_no_terminal_log_or_environment(owner, server):
    file = package(owner.folder / "private", "private", WORKING)
    server.files[file.name] = server.files[f"{file.name}?token=s3cret"] = file
    said = owner.first_install(f"--with=private @ {server.url}/{file.name}")
    owner.shell('"$0/venv/bin/pip" uninstall --yes private')
    address = f"{server.url.replace('//', '//me:s3cret@')}/{file.name}?token=s3cret"
    said += owner.install(f"--with=private @ {address}")
    said += owner.install(f"--with=other @ {address}2", expect=1)
    assert "private" in owner.versions()
    assert "s3cret" not in said
    assert not owner.shell('grep -r -l --exclude-dir=tools s3cret "$0"', expect=1)
    owner.install("--with=extra")
    assert not owner.kept()
