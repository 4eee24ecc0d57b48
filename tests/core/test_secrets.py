import json

import pytest

from tests.support.command import INVOKE, NOX, call
from tests.support.plans import plan_for
from tfrevive.core.secrets import without_credentials
from tfrevive.toolchain.sources import Sources


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("at http://me:s3cret@host/a@1", "at http://host/a@1"),
        ("HTTP://me:s3/cret@host/a", "HTTP://host/a"),
        ("ftp://me:s3/c@ret@host", "ftp://host"),
        (
            "https://host/a?x=1&access_token=s3 y",
            "https://host/a?x=<hidden>&access_token=<hidden> y",
        ),
        ("https://host/a?sig=s3%2F#sha256=0", "https://host/a?sig=<hidden>#sha256=0"),
        ("'http://host/?X-Amz-Credential=s3/c'", "'http://host/?X-Amz-Credential=<hidden>'"),
        ("https://host/a?s3cret", "https://host/a?<hidden>"),
        (
            "retries exceeded with url: /a.whl?sv=s3 (",
            "retries exceeded with url: /a.whl?sv=<hidden> (",
        ),
        ("https://host/t/s3cret/conda-forge", "https://host/t/<hidden>/conda-forge"),
        ("--remote_haeder=Authorization=Bearer s3 ::", "--remote_haeder=Authorization=<hidden> ::"),
        ("--action_env=HF_TOKEN=s3cret", "--action_env=HF_TOKEN=<hidden>"),
        *(2 * [text] for text in ("Start? [y/N]", "x = a?b:c", "Did you mean 'a'?\nThen x=1")),
        (
            "-Dhttps.proxyPassword=s3cret -DPASSWORD=1",
            "-Dhttps.proxyPassword=<hidden> -DPASSWORD=1",
        ),
        ("--repo_env=INDEX_PASSWORD=s3cret", "--repo_env=INDEX_PASSWORD=<hidden>"),
        *(2 * [text] for text in ("http://host:80/a@1", "http://[::1]:80/a@1", "@a//b:c @d//e")),
    ],
)
def test_credentials_go_and_the_rest_stays(text, shown):
    assert without_credentials(text) == without_credentials(shown) == shown


@pytest.mark.parametrize("proxy", ["me:s3cret@127.0.0.1:1", "http://me:s3 cret@127.0.0.1:1"])
def test_a_proxys_password_is_known_in_any_form(monkeypatch, proxy):
    monkeypatch.setenv("https_proxy", proxy)
    assert "s3" not in without_credentials(f"--client_env=https_proxy={proxy}")


@pytest.mark.parametrize(
    ("mirror", "code"),
    [
        ("http://me:s3/cret@{}", 2),
        ("http://me:12/s3cret@{}", 2),
        ("http://me:s3 cret@{}", 1),
        ("HTTP://me:s3cret@{}", 1),
        ("ftp://me:s3cret@{}", 2),
        ("me:s3cret@{}", 2),
    ],
)
def test_a_mirrors_password_is_never_shown(server, tmp_path, mirror, code):
    flags = ["--target=demo", "--offline", f"--mirror={mirror.format(server.url[7:])}"]
    result = call(*INVOKE, "setup-toolchain", *flags, cwd=tmp_path, expect=code)
    assert "cret" not in result.stdout + result.stderr
    assert bool(server.requests) == (code == 1)


def test_a_password_is_passed_on_whole():
    assert (
        Sources.parse("HTTP://me:a b@c%2F@host/m/", False).mirror == "http://me:a%20b%40c%2F@host/m"
    )


def test_nox_does_not_repeat_it(server, tmp_path):
    mirror = f"--mirror={server.url.replace('//', '//me:s3cret@')}"
    shown = call(*NOX, "-s", "smoke", "--", mirror, cwd=tmp_path, expect=1).stderr
    assert f"--mirror={server.url}" in shown
    assert "s3cret" not in shown


def test_no_part_of_a_plans_json_has_one(tmp_path):
    url = "https://me:s3cret@127.0.0.1/simple"
    text = f'[tensorflow.demo]\nconfigure = {{ INDEX = "{url}" }}\nconfigure-rc = "tools/bazel.rc"'
    (tmp_path / "mine.toml").write_text(text)
    plan = plan_for("demo", toolchains=tmp_path / "mine.toml")
    assert plan.configure_env["INDEX"] == plan.environment["INDEX"] == url
    assert "s3cret" not in json.dumps(plan.to_json())
