"""Checks a wheel's RECORD and METADATA with the standard library alone."""

import base64
import csv
import email
import hashlib
import io
import zipfile

from tests.support.command import ROOT


def _row(stream):
    digest, size = hashlib.sha256(), 0
    while chunk := stream.read(1 << 20):
        digest.update(chunk)
        size += len(chunk)
    return [f"sha256={base64.urlsafe_b64encode(digest.digest()).decode()[:-1]}", str(size)]


def record_row(data):
    return _row(io.BytesIO(data))


def assert_record_is_right(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (record,) = (name for name in archive.namelist() if name.endswith(".dist-info/RECORD"))
        listed = sorted(csv.reader(archive.read(record).decode().splitlines()))
        real = [[record, "", ""]]
        for name in archive.namelist():
            with archive.open(name) as stream:
                real += [] if name == record else [[name, *_row(stream)]]
    assert listed == sorted(real)


def assert_licensed(wheel):
    """For tf-revive's own wheel."""
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".dist-info/METADATA"))
        metadata = email.message_from_bytes(archive.read(name))
        files = metadata.get_all("License-File")
        assert files == ["LICENSE", "scripts/tfrevive/machine/pci_cards.LICENSE"]
        for file in files:
            packed = archive.read(name.replace("METADATA", f"licenses/{file}"))
            assert packed == (ROOT / file).read_bytes()
    assert metadata["License-Expression"] == "Apache-2.0"
    assert "tensorflow" in metadata["Keywords"].split(",")
    assert "Operating System :: POSIX :: Linux" in metadata.get_all("Classifier")
    for_tests = [it for it in metadata.get_all("Requires-Dist") if it.startswith("pytest")]
    assert {it.partition("; ")[2] for it in for_tests} == {"extra == 'dev'"}
