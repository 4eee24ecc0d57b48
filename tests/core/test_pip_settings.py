import pytest

from tfrevive.core.errors import BadInput
from tfrevive.core.process import pip_settings


@pytest.fixture
def settings(tmp_path, monkeypatch):
    def read(user, site="", **variables):
        (folder := tmp_path / "config/pip").mkdir(parents=True, exist_ok=True)
        (folder / "pip.conf").write_bytes(user.encode())
        (tmp_path / "pip.conf").write_text(site)
        homes = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(folder.parent)}
        monkeypatch.setattr("os.environ", homes | variables)
        return pip_settings("download", tmp_path)

    return read


def test_the_index_and_the_connection_are_followed_and_nothing_else(settings):
    followed = "index_url = https://a\nproxy = me:pw@b\nclient-cert = /c\ntrusted-host =\n d\n e"
    others = "no-deps = true\ntarget = /x\nuser = 1\nconstraint = /y\nrequire-virtualenv = 1"
    found = settings(
        f"\ufeff[global]\n{followed}\n{others}".replace("\n", "\r\n"),
        PIP_PREFIX="/z",
        PIP_DRY_RUN="1",
    )
    assert (found["PIP_INDEX_URL"], found["PIP_PROXY"]) == ("https://a", "me:pw@b")
    assert (found["PIP_CLIENT_CERT"], found["PIP_TRUSTED_HOST"].split()) == ("/c", ["d", "e"])
    left_out = (
        "NO_DEPS",
        "TARGET",
        "USER",
        "CONSTRAINT",
        "REQUIRE_VIRTUALENV",
        "PREFIX",
        "DRY_RUN",
    )
    assert not {f"PIP_{name}" for name in left_out} & found.keys()
    assert found["PIP_CONFIG_FILE"] == "/dev/null"


def test_they_count_in_pips_own_order(settings):
    user, site = "[global]\nretries = 1\n", "[global]\nretries = 2\n"
    assert settings(user, site)["PIP_RETRIES"] == "2"
    assert settings(f"{user}[download]\nretries = 3", site)["PIP_RETRIES"] == "3"
    assert settings(f"{user}[download]\nretries = 3", site, PIP_RETRIES="4")["PIP_RETRIES"] == "4"
    assert "PIP_RETRIES" not in settings(user, site, PIP_CONFIG_FILE="/dev/null")


def test_a_file_that_cannot_be_read_is_named_and_not_quoted(settings):
    with pytest.raises(BadInput, match=r"config/pip/pip\.conf") as refusal:
        settings("proxy = me:s3cret@host")
    assert "s3cret" not in str(refusal.value)
