"""Gives Bazel's old JDK today's root certificates, which it would otherwise ignore."""

import base64
import hashlib
import os
import re
import struct
from contextlib import suppress
from pathlib import Path

import certifi

from tfrevive.core.environment import CERTIFICATE_FILES
from tfrevive.core.files import write_atomically

_SYSTEM_BUNDLES = (
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END")
_JKS_MAGIC, _JKS_VERSION, _TRUSTED_ENTRY = 0xFEEDFEED, 2, 2
# The format ends with a hash of the password, this fixed phrase and the content.
_JKS_SALT = "changeit".encode("utf-16-be") + b"Mighty Aphrodite"


def write_truststore(file: Path) -> None:
    """Write a JKS store. Bazel's embedded JDK comes without keytool."""
    names = [*map(os.environ.get, CERTIFICATE_FILES), *_SYSTEM_BUNDLES, certifi.where()]
    bundles = (Path(name).read_bytes() for name in names if name and os.path.isfile(name))
    roots = set()
    for text in (text for pem in bundles for text in _CERTIFICATE.findall(pem)):
        # One that was pasted in part must not cost the others.
        with suppress(ValueError):
            roots.add(base64.b64decode(text))
    body = struct.pack(">III", _JKS_MAGIC, _JKS_VERSION, len(roots))
    for number, root in enumerate(sorted(roots)):
        alias = b"root%d" % number
        body += struct.pack(">IH", _TRUSTED_ENTRY, len(alias)) + alias
        body += struct.pack(">QH5sI", 0, 5, b"X.509", len(root)) + root
    write_atomically(file, body + hashlib.sha1(_JKS_SALT + body).digest())
