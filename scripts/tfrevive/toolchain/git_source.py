"""A source tree pinned by commit. It is kept as one git pack, which git itself verifies."""

import shutil
from pathlib import Path

from tfrevive.catalog.model import Git
from tfrevive.core.cache import mark_fetched
from tfrevive.core.console import say, step
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import beside, locked
from tfrevive.core.ownership import scratch, set_aside
from tfrevive.core.process import Argv, Result, clean_environment, network_settings, run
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
        if pack.exists() and _holds_commit(pack, source, git, folder / "cached"):
            return
        if pack.exists():
            say(f"    {pack} is damaged. It is now {set_aside(pack, '.rejected').name}")
        damaged = ""
        if sources.folder and (offered := sources.folder / source.file).is_file():
            copy = shutil.copyfile(offered, folder / "offered.pack")
            if _holds_commit(copy, source, git, folder / "offered"):
                copy.replace(pack)
                mark_fetched(pack)
                return
            say(damaged := f"    {offered} is damaged, or is not of that commit.")
        if sources.offline:
            cause = f"{source.url} was not tried, because of --offline.\n{damaged}"
            raise ReviveError(cause.strip(), cure)
        with step(f"Fetching commit {source.commit[:12]} of {source.url}"):
            _git(git, folder, "init", "--quiet").check("git", cure)
            fetch = ["fetch", "--quiet", "--depth=1", source.url, source.commit]
            _git(git, folder, "-c", "fetch.unpackLimit=1", *fetch).check("git", cure)
        next(folder.glob("objects/pack/*.pack")).replace(pack)
        mark_fetched(pack)


def _holds_commit(pack: Path, source: Git, git: Path, repository: Path) -> bool:
    """Indexing hashes every object, so the commit's name vouches for each file."""
    _git(git, repository, "init", "--quiet").check("git", "Check the free disk space.")
    (link := repository / "objects/pack/pack-source.pack").symlink_to(pack)
    commands: list[Argv] = [
        ["index-pack", link],
        ["rev-list", "--objects", "--quiet", f"{source.commit}^{{tree}}"],
    ]
    return all(_git(git, repository, *command).ok for command in commands)


def unpack_commit(source: Git, git: Path, downloads: Path, new: Path, repository: Path) -> None:
    pack = downloads / source.file
    cure = "Check the free disk space, and run this again."
    if not _holds_commit(pack, source, git, repository):
        raise ReviveError(f"{pack} is damaged, or is not of commit {source.commit}.", cure)
    new.mkdir()
    for command in (["read-tree", source.commit], ["checkout-index", "--all"]):
        _git(git, repository, f"--work-tree={new}", *command).check("git", cure)
