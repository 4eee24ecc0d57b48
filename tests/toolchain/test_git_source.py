import os

import pytest

from tests.support.git import commit_all, git_server
from tfrevive.catalog.model import Git, Tool
from tfrevive.core.cache import create_cache
from tfrevive.core.errors import ReviveError
from tfrevive.core.folders import Cache
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources


@pytest.fixture
def fork(tmp_path):
    """Pinned at a commit that its branch has since left behind."""
    folder = tmp_path / "fork"
    folder.mkdir()
    (folder / "configure").touch(0o755)
    for text in ("first", "pinned"):
        (folder / "file").write_text(text)
        commit = commit_all(folder)
    (folder / "file").write_text("later")
    commit_all(folder)
    with git_server(folder) as url:
        yield Tool(kind="tensorflow", label="1", source=Git(url, commit))


def test_the_commit_is_fetched_and_then_serves_as_a_mirror(fork, cache, tmp_path):
    other = Cache(tmp_path / "other")
    with pytest.raises(ReviveError, match=f"Put {fork.source.file} in"):
        provide([fork], other, Sources(offline=True))
    for place, sources in ((cache, Sources()), (other, Sources(cache.downloads, offline=True))):
        provide([fork], place, sources)
        folder = fork.folder(place.tools)
        assert sorted(os.listdir(folder)) == ["configure", "file"]
        assert (folder / "file").read_text() == "pinned"
        assert os.access(folder / "configure", os.X_OK)


def test_a_damaged_pack_installs_nothing(fork, cache, tmp_path):
    provide([fork], cache, Sources())
    data = bytearray((cache.downloads / fork.source.file).read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / fork.source.file).write_bytes(data)
    other = Cache(tmp_path / "other")
    with pytest.raises(ReviveError, match="is damaged"):
        provide([fork], other, Sources(tmp_path, offline=True))
    assert not fork.folder(other.tools).exists()
    assert not (other.downloads / fork.source.file).exists()


def test_a_damaged_pack_in_the_cache_is_set_aside_and_fetched_again(fork, cache):
    create_cache(cache)
    (cache.downloads / fork.source.file).write_bytes(b"PACK")
    provide([fork], cache, Sources())
    assert (fork.folder(cache.tools) / "file").read_text() == "pinned"
    assert [file.read_bytes() for file in cache.downloads.glob("*.rejected")] == [b"PACK"]


def test_a_commit_that_is_gone_says_what_to_do(fork, cache):
    gone = Tool(kind="tensorflow", label="1", source=Git(fork.source.url, "1" * 40))
    with pytest.raises(ReviveError, match="--set tensorflow=PATH"):
        provide([gone], cache, Sources())
