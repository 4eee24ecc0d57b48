"""Checks a wheel's RECORD with the standard library alone."""

import base64
import csv
import hashlib
import io
import zipfile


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
