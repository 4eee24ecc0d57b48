"""Brings one pinned file from one address or folder: streamed, resumed, retried and verified."""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import requests
import urllib3

from tfrevive.catalog.locks import Pin
from tfrevive.core.console import say, time_text
from tfrevive.core.files import CHUNK, beside
from tfrevive.core.ownership import EVERYTHING, claim, remove_ours, usable
from tfrevive.core.process import CERTIFICATE_FILES
from tfrevive.core.secrets import without_credentials

ATTEMPTS = 4
FIRST_PAUSE_SECONDS = 0.5
TIMEOUT_SECONDS = (15, 60)
LONGEST_WAIT_SECONDS = 300
LARGEST_DOWNLOAD = 16 << 30
_PAGE = ". It is a web page, so the network or the server may want you to log in"
_WORTH_RETRYING = (408, 425, 429, 500, 502, 503, 504)

Progress = Callable[[int, int | None], None]


class Unavailable(Exception):
    """This source cannot supply the file. The message says why."""


class Unreachable(Unavailable):
    """The server never answered, so it is not worth asking for other files either."""


class _Transient(Unavailable):
    """Another attempt may work."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


class _Closed(Unreachable):
    """The server has asked for a longer wait than anyone would sit through."""


class Transfer:
    """Writes `<destination>.part`, and renames it once its checksum is right.

    A part is given up only for something better. Whatever starts afresh goes into a spare file.
    """

    def __init__(self, pin: Pin, destination: Path, progress: Progress, stop: threading.Event):
        self.pin = pin
        self.destination = destination
        self.part = usable(beside(destination, ".part"))
        self.progress = progress
        self.stop = stop
        self._doubted = False

    def from_file(self, source: Path) -> None:
        try:
            stream = source.open("rb")
        except OSError as error:
            raise Unavailable(error.strerror) from error
        with stream, self._spare() as spare:
            chunks = iter(partial(stream.read, CHUNK), b"")
            self._finish(spare, self._write(spare, chunks, 0, source.stat().st_size))

    def from_url(self, url: str) -> None:
        claim(self.part, EVERYTHING)
        try:
            self._keep_trying(url)
        finally:
            if not self._received():
                remove_ours(self.part)

    def _keep_trying(self, url: str) -> None:
        failures = 0
        furthest = self._received()
        while True:
            try:
                return self._attempt(url)
            except (_Transient, Unreachable) as failure:
                # On a bad line, an attempt that got further than any before it is not a failure.
                failures = 0 if self._received() > furthest else failures + 1
                furthest = max(furthest, self._received())
                if failures == ATTEMPTS or isinstance(failure, _Closed):
                    raise
                if asked := failure.wait if isinstance(failure, _Transient) else 0:
                    say(f"    {self.pin.file}: the server is busy. Waiting {time_text(asked)}.")
            if failures and self.stop.wait(max(asked, FIRST_PAUSE_SECONDS * 2 ** (failures - 1))):
                raise KeyboardInterrupt

    def _received(self) -> int:
        return self.part.stat().st_size if self.part.exists() else 0

    @contextmanager
    def _spare(self) -> Iterator[Path]:
        spare = usable(beside(self.destination, ".copy"))
        claim(spare, EVERYTHING)
        try:
            yield spare
        finally:
            remove_ours(spare)

    def _attempt(self, url: str) -> None:
        kept = self._received()
        offset = 0 if self._doubted else kept
        with _request(url, offset) as response:
            if offset and response.status_code in (206, 416):
                self._resume(response, offset)
            elif response.status_code not in (200, 206):
                raise _refusal(response)
            elif kept:
                self._start_again(response, kept)
            else:
                self._finish(self.part, self._receive(response, self.part, 0), _is_page(response))

    def _resume(self, response: requests.Response, offset: int) -> None:
        if response.status_code == 416:
            digest = self._write(self.part, (), offset, offset)
        else:
            digest = self._receive(response, self.part, offset)
        if digest != self.pin.sha256:
            # Either half can be the wrong one. A whole download will tell.
            os.truncate(self.part, offset)
            self._doubted = True
            raise _Transient("the resumed download did not match its checksum")
        self._finish(self.part, digest)

    def _start_again(self, response: requests.Response, kept: int) -> None:
        with self._spare() as spare:
            try:
                self._finish(spare, self._receive(response, spare, 0), _is_page(response))
            except _Transient:
                if spare.stat().st_size > (0 if self._doubted else kept) and not _is_page(response):
                    spare.replace(self.part)
                    self._doubted = False
                raise

    def _receive(self, response: requests.Response, file: Path, offset: int) -> str:
        length = response.headers.get("Content-Length", "")
        total = offset + int(length) if length.isdecimal() else self.pin.size
        # Undecoded, because some servers call a .tar.gz "Content-Encoding: gzip".
        chunks = iter(partial(response.raw.read1, CHUNK, decode_content=False), b"")
        try:
            digest = self._write(file, chunks, offset, total)
        except urllib3.exceptions.HTTPError as error:
            raise _Transient("the download was cut short") from error
        if digest != self.pin.sha256 and not length and not _is_page(response):
            # With no length stated, a line that drops looks like the end of the file.
            unsure = not (self.pin.size or response.raw.chunked or self._doubted)
            if unsure or file.stat().st_size < (self.pin.size or 0):
                raise _Transient("the download was cut short")
        return digest

    def _write(self, file: Path, chunks: Iterable[bytes], offset: int, total: int | None) -> str:
        limit = self.pin.size or LARGEST_DOWNLOAD
        too_large = Unavailable(f"it is larger than the {limit} bytes allowed")
        if total and total > limit:
            raise too_large
        digest = hashlib.sha256()
        with file.open("r+b" if offset else "w+b") as out:
            while kept := out.read(CHUNK):
                digest.update(kept)
            for chunk in chunks:
                if self.stop.is_set():
                    raise KeyboardInterrupt
                out.write(chunk)
                digest.update(chunk)
                if out.tell() > limit:
                    out.truncate(offset)
                    raise too_large
                self.progress(out.tell(), total)
        return digest.hexdigest()

    def _finish(self, file: Path, digest: str, is_page: bool = False) -> None:
        if digest != self.pin.sha256:
            reason = f"wrong checksum: its {file.stat().st_size} bytes have sha256 {digest}"
            file.unlink()
            raise Unavailable(reason + _PAGE * is_page)
        file.replace(self.destination)
        remove_ours(self.part)


def _is_page(response: requests.Response) -> bool:
    return response.headers.get("Content-Type", "").lower().startswith("text/html")


def _refusal(response: requests.Response) -> Unavailable:
    reason, wait = f"HTTP status {response.status_code}", 0.0
    if response.status_code not in _WORTH_RETRYING:
        return Unavailable(reason)
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        wait = urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    if wait > LONGEST_WAIT_SECONDS:
        limit = time_text(LONGEST_WAIT_SECONDS)
        return _Closed(
            f"{reason}; it asks for a wait of {time_text(wait)}, and the limit is {limit}"
        )
    return _Transient(reason, wait)


def _request(url: str, offset: int) -> requests.Response:
    headers = {"Accept-Encoding": "identity", **({"Range": f"bytes={offset}-"} if offset else {})}
    roots = next(filter(None, map(os.environ.get, CERTIFICATE_FILES)), True)
    try:
        return requests.get(
            url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS, verify=roots
        )
    except requests.exceptions.SSLError as error:
        raise Unavailable(
            "its certificate is not trusted; set SSL_CERT_FILE to your network's roots"
        ) from error
    except requests.exceptions.ProxyError as error:
        raise Unreachable("cannot connect through the proxy") from error
    except (requests.ConnectionError, requests.Timeout) as error:
        raise Unreachable("cannot connect") from error
    except (OSError, urllib3.exceptions.HTTPError) as error:
        raise Unavailable(without_credentials(str(error))) from error
