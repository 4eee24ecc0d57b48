"""Gets a set of pinned files into the downloads folder, several at a time."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from urllib.parse import quote

from rich import progress
from rich.console import Console

from tfrevive.catalog.locks import Pin
from tfrevive.core.cache import mark_fetched
from tfrevive.core.console import say, size_text
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import locked, sha256_of
from tfrevive.core.ownership import set_aside
from tfrevive.core.secrets import without_credentials
from tfrevive.toolchain.conda import channel_url
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.transfer import Transfer, Unavailable, Unreachable

WORKERS = 4
WORTH_MENTIONING = 20 * 10**6


def fetch(
    pins: Iterable[Pin], folder: Path, sources: Sources, arrived: Callable[[str], object] = str
) -> None:
    """Leave each file, verified, in `folder`, or raise one error naming all that are missing."""
    wanted: dict[str, Pin] = {}
    for pin in pins:
        if wanted.setdefault(pin.file, pin).sha256 != pin.sha256:
            cure = "Give one of the two entries its own name, with the `file` key."
            raise BadInput(f"Two different downloads are both called {pin.file}.", cure)
    folder.mkdir(parents=True, exist_ok=True)
    batch = _Batch(folder, sources)
    with batch.bars, ThreadPoolExecutor(WORKERS) as pool:
        try:
            # In the order given, so that one tool is whole, and can be unpacked, early.
            jobs = {pool.submit(batch.fetch, pin): name for name, pin in wanted.items()}
            for job in as_completed(jobs):
                if not job.result():
                    arrived(jobs[job])
        finally:
            batch.stop.set()
    if missing := [outcome for job in jobs if (outcome := job.result())]:
        raise ReviveError(
            f"{len(missing)} of {len(wanted)} files could not be had:\n" + "\n".join(missing),
            f"Get them another way and put them, under those names, in {folder}\n"
            "(or in any folder, passed as --mirror). Then run the same command again.",
        )


class _Batch:
    def __init__(self, folder: Path, sources: Sources) -> None:
        self.folder = folder
        self.sources = sources
        self.stop = threading.Event()
        self.silent_servers: dict[str, Unreachable] = {}
        console = Console(stderr=True)
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TransferSpeedColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )

    def fetch(self, pin: Pin) -> str | None:
        """Returns nothing, or a description of the missing file and of what was tried."""
        destination = self.folder / pin.file
        origin = f"{channel_url(pin.channel)}/{quote(pin.file)}" if pin.channel else pin.url
        tried = []
        with locked(destination, self.stop):
            if destination.exists():
                if (digest := sha256_of(destination)) == pin.sha256:
                    return None
                rejected = set_aside(destination, f".{digest[:8]}.rejected")
                tried.append(f"the file already there has sha256 {digest}; it is now {rejected}")
                say(f"    {pin.file}: {tried[-1]}")
            for source in self._candidates(pin, origin):
                try:
                    self._transfer(pin, source)
                except Unavailable as reason:
                    tried.append(f"{without_credentials(str(source))}: {reason}")
                    if str(reason).startswith("wrong checksum"):
                        say(f"    {tried[-1]}")
                else:
                    mark_fetched(destination)
                    return None
        if self.sources.offline:
            tried.append(
                f"{without_credentials(origin or 'its source')}: not tried, because of --offline"
            )
        return "\n".join(
            [f"  {pin.file}", f"    sha256 {pin.sha256}", *(f"    {t}" for t in tried)]
        )

    def _candidates(self, pin: Pin, origin: str | None) -> list[Path | str]:
        mirror = self.sources.mirror
        found: list[Path | str] = []
        if mirror:
            found.append(
                mirror / pin.file if isinstance(mirror, Path) else f"{mirror}/{quote(pin.file)}"
            )
        return found if self.sources.offline or not origin else [*found, origin]

    def _transfer(self, pin: Pin, source: Path | str) -> None:
        bar = self.bars.add_task(pin.file, total=pin.size)
        transfer = Transfer(
            pin,
            self.folder / pin.file,
            lambda done, total: self.bars.update(bar, completed=done, total=total),
            self.stop,
        )
        try:
            if isinstance(source, Path):
                transfer.from_file(source)
            else:
                self._download(transfer, source)
        finally:
            self.bars.remove_task(bar)
        if (size := os.path.getsize(transfer.destination)) >= WORTH_MENTIONING:
            say(f"    {pin.file}, {size_text(size)}")

    def _download(self, transfer: Transfer, url: str) -> None:
        server = url.split("/")[2]
        if server in self.silent_servers:
            raise Unavailable(self.silent_servers[server])
        try:
            transfer.from_url(url)
        except Unreachable as reason:
            self.silent_servers[server] = reason
            raise
