"""A source tree pinned by commit. It is kept as one git pack, which git itself verifies."""

import shutil
from pathlib import Path

from tfrevive.catalog.model import Git
from tfrevive.core.console import step
from tfrevive.core.environment import clean_environment, network_settings
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import beside, copy_once, locked
from tfrevive.core.folders import mark_fetched
from tfrevive.core.process import Result, run
from tfrevive.core.scratch import scratch
from tfrevive.toolchain.sources import Sources


def _git(git: Path, repository: Path, *arguments: str | Path) -> Result:
    environment = {**clean_environment(), **network_settings(), "GIT_TERMINAL_PROMPT": "0"}
    return run([git, f"--git-dir={repository}", *arguments], env=environment)


def fetch_commit(source: Git, git: Path, downloads: Path, sources: Sources) -> None:
    pack = downloads / source.file
    cure = (
        f"Put {source.file} in {downloads} or in a --mirror folder. Or get that commit another"
        " way, and give the checkout with --set tensorflow=PATH."
    )
    with locked(pack), scratch(beside(pack, ".partial")) as folder:
        if pack.exists():
            return
        if sources.folder and (sources.folder / source.file).is_file():
            copy_once(sources.folder / source.file, pack)
            mark_fetched(pack)
            return
        if sources.offline:
            raise ReviveError(f"{source.url} was not tried, because of --offline.", cure)
        with step(f"Fetching commit {source.commit[:12]} of {source.url}"):
            _git(git, folder, "init", "--quiet").check("git", cure)
            fetch = ["fetch", "--quiet", "--depth=1", source.url, source.commit]
            _git(git, folder, "-c", "fetch.unpackLimit=1", *fetch).check("git", cure)
        next(folder.glob("objects/pack/*.pack")).replace(pack)
        mark_fetched(pack)


def unpack_commit(source: Git, git: Path, downloads: Path, new: Path, repository: Path) -> None:
    pack = downloads / source.file
    cure = f"{pack} is damaged, or is not of commit {source.commit}. Remove it, and run this again."
    new.mkdir()
    _git(git, repository, "init", "--quiet").check("git", cure)
    # Indexing hashes every object, so the commit's name vouches for each file.
    copy = shutil.copyfile(pack, repository / "objects/pack/pack-source.pack")
    _git(git, repository, "index-pack", copy).check("git", cure)
    for command in (["read-tree", source.commit], ["checkout-index", "--all"]):
        _git(git, repository, f"--work-tree={new}", *command).check("git", cure)
