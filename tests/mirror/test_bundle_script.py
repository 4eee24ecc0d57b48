"""A bundle's install.sh, up to the point where it starts its own Python."""

import pytest

from tests.support.command import call
from tfrevive.mirror.bundle import top_folder, write_archive
from tfrevive.mirror.packages import glibc_for, glibc_of


@pytest.fixture(params=["my tf.tar", "tf.tar.gz", "tf"])
def unpacked(request, tmp_path):
    (tmp_path / "part").write_text("a part")
    write_archive({"files/a b.whl": tmp_path / "part"}, archive := tmp_path / request.param)
    call("tar", "-xf", archive, cwd=tmp_path)
    return tmp_path / top_folder(archive)


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_text("x")])
def test_a_missing_or_changed_file_is_named_and_nothing_is_made(unpacked, tmp_path, harm):
    harm(unpacked / "files/a b.whl")
    refusal = call("sh", unpacked / "install.sh", "new/env", cwd=tmp_path, expect=1).stderr
    assert "files/a b.whl" in refusal
    assert "damaged or incomplete" in refusal
    assert not (tmp_path / "new").exists()


def test_it_wants_one_folder(unpacked, tmp_path):
    for words in ([], ["my", "env"], ["--force", "env"]):
        refusal = call("sh", unpacked / "install.sh", *words, cwd=tmp_path, expect=2).stderr
        assert "sh install.sh FOLDER" in refusal


def test_the_glibc_that_packages_are_chosen_for():
    assert glibc_of("a-1-cp38-cp38-manylinux_2_28_x86_64.manylinux2014_x86_64.whl") == "2.17"
    assert glibc_of("a-1-py3-none-any.whl") is None
    assert glibc_for(None, ["a-1-cp38-cp38-manylinux2010_x86_64.whl"]) == "2.17"
    assert glibc_for(None, ["a-1-cp311-cp311-manylinux_2_27_x86_64.whl"]) == "2.27"
