"""A real HTTP server on loopback, which can be told to misbehave."""

import ssl
import subprocess
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.needs import program


@dataclass
class Reply:
    """One answer, sent just as it is given. Without a Content-Length, hanging up ends it."""

    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)


class Server:
    def __init__(self, certificate=None):
        self.files = {}  # name -> bytes, or the Path of a large file
        self.faults = defaultdict(list)  # name -> a status, ("cut", n), a Reply or a function
        self.requests = []  # (name, Range header)
        self.honours_ranges = True
        self.extra_headers = {}
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self._http.handle_error = lambda *_: None  # clients hang up on purpose
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self._http.socket = context.wrap_socket(self._http.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        owner, name, wanted = self.server.owner, self.path[1:], self.headers["Range"]
        owner.requests.append((name, wanted))
        fault = owner.faults[name].pop(0) if owner.faults[name] else None
        if isinstance(fault, Reply):
            self.send_response(fault.status)
            for header in fault.headers.items():
                self.send_header(*header)
            self.end_headers()
            return self.wfile.write(fault.body)
        if callable(fault):
            fault()
        if isinstance(fault, int) or name not in owner.files:
            return self.send_error(fault or 404)
        body = owner.files[name]
        if isinstance(body, Path):
            self._headers(200, body.stat().st_size)
            with body.open("rb") as stream:
                return self.connection.sendfile(stream)
        start = int(wanted[6:-1]) if wanted and owner.honours_ranges else 0
        if start and start >= len(body):
            return self.send_error(416)
        self._headers(206 if start else 200, len(body) - start)
        return self.wfile.write(body[start:][: fault[1] if isinstance(fault, tuple) else None])

    def _headers(self, status, length):
        self.send_response(status)
        for name, value in {"Content-Length": length, **self.server.owner.extra_headers}.items():
            self.send_header(name, str(value))
        self.end_headers()


def private_certificate(folder):
    """A certificate for 127.0.0.1 that nothing trusts yet."""
    file = folder / "private.pem"
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"]
    command += ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    command += ["-out", file, "-keyout", file.with_suffix(".key")]
    subprocess.run(command, check=True, capture_output=True)
    return file
