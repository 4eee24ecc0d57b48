"""What `install` and `bundle` decide before they download anything."""

import io

import pytest

from tests.support.machines import CORE_2, profile
from tests.support.plans import on_the_model_machine
from tfrevive.core.errors import BadInput
from tfrevive.routes.kinds.bazel import SourceRoute
from tfrevive.workflows import install as task
from tfrevive.workflows.bundle import bundle
from tfrevive.workflows.options import Options


class Started(Exception):
    """In place of hours of compiling."""


@pytest.fixture(autouse=True)
def here(monkeypatch, tmp_path):
    def start(route, _):
        raise Started(route.target)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(SourceRoute, "build", start)
    on_the_model_machine(monkeypatch)


def test_a_source_build_is_offered_with_its_cost(tmp_path, cache, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    machine = profile(tmp_path, "Quadro K600", CORE_2)
    with pytest.raises(BadInput, match="Nothing was built") as refusal:
        task.install(Options(into="env", profile=str(machine), route="source"))
    said = capsys.readouterr().err
    assert "cc30 (source)" in said
    assert all(word in said.partition("The cost")[2] for word in ("hours", "Download", "Disk"))
    assert "--yes" in refusal.value.cure
    assert list(tmp_path.iterdir()) == [machine]
    assert not cache.root.exists()


@pytest.mark.parametrize("yes", [True, False], ids=["--yes", "answered"])
def test_consent_starts_the_build_for_that_machine(monkeypatch, yes):
    monkeypatch.setattr("sys.stdin", io.StringIO("" if yes else "Y\n"))
    with pytest.raises(Started) as started:
        task.install(Options(into="env", gpu="Quadro K600", cpu="core2", route="cc30", yes=yes))
    (target,) = started.value.args
    assert (target.name, target.capabilities, target.march) == ("cc30", ("3.0",), "core2")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"wheel": "a.whl", "gpu": "K80"}, "each choose the TensorFlow"),
        ({"gpu": "K80", "target": "cc35"}, "no wheel is being installed"),
        ({"gpu": "K80", "set": ["cuda=11.8"]}, "installed as it is"),
        ({"gpu": "K80", "profile": "p.toml"}, "each describe the machine"),
        ({"gpu": "GT 730"}, "names cards that differ"),
        ({"gpu": "K80", "with_": ["tensorflow_GPU"]}, "would replace the TensorFlow"),
    ],
)
def test_flags_that_cannot_be_followed(flags, cause, tmp_path):
    with pytest.raises(BadInput, match=cause):
        task.install(Options(into="env", dry=True, **flags))


@pytest.mark.parametrize(
    ("name", "cause"),
    [("mine.tar", "left alone"), ("b.zip", "tar archive"), ("no/b.tar", "not a folder")],
)
def test_a_bundle_overwrites_nothing(name, cause, tmp_path):
    (tmp_path / "mine.tar").write_text("mine")
    with pytest.raises(BadInput, match=cause):
        bundle(Options(to=name, gpu="K80"))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
