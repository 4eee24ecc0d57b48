"""Packs conda-forge's TensorFlow as a wheel, so that it can be retargeted like any other."""

import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement

from tfrevive.catalog.entries import as_wheel
from tfrevive.catalog.model import Tool
from tfrevive.core.console import step
from tfrevive.core.files import CHUNK, locked
from tfrevive.core.folders import Cache
from tfrevive.core.ownership import scratch
from tfrevive.package.writing import ZipWriter, add_with_row

# pip makes the scripts, the compiled Python and these notes of its own.
_WANTED = re.compile(
    r"lib/python[\d.]+/site-packages/(?!.*(\.pyc|-info/(INSTALLER|REQUESTED|RECORD|direct_url.json))$)(.+)"
)


@contextmanager
def wheel_for_pip(tensorflow: Tool, file: Path, cache: Cache) -> Iterator[Path]:
    """`file` is that TensorFlow as it was published. A wheel is given back as it is."""
    assert tensorflow.content
    if (name := as_wheel(tensorflow.content)) == tensorflow.content.file:
        yield file
        return
    with locked(place := cache.work / f"packing-{tensorflow.version}"), scratch(place) as folder:
        with step("Packing conda-forge's package as a wheel"):
            requires = tensorflow.bridge.requires if tensorflow.bridge else ()
            pack_as_wheel(file, requires, folder / name)
        yield folder / name


def pack_as_wheel(package: Path, requires: Sequence[str], wheel: Path) -> None:
    """Each of `requires` takes the place of the package's own requirement of that name."""
    rows = []
    with tarfile.open(package, "r|*", bufsize=CHUNK) as archive, wheel.open("wb") as stream:
        writer = ZipWriter(stream)
        for member in archive:
            if (wanted := _WANTED.fullmatch(member.name)) and (file := archive.extractfile(member)):
                name, content = wanted[3], iter(partial(file.read, CHUNK), b"")
                if name.endswith("-info/METADATA"):
                    record = name.replace("METADATA", "RECORD")
                    content = _with(file.read(), requires)
                row = add_with_row(writer, name, _like(member.mode), content)
                rows.append(",".join([name, *row]))
        writer.add(record, _like(0o644), ["\n".join([*rows, f"{record},,\n"]).encode()])
        writer.close()


def _like(mode: int) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo()
    info.external_attr = (0o100755 if mode & 0o100 else 0o100644) << 16
    return info


def _with(metadata: bytes, requires: Sequence[str]) -> Iterator[bytes]:
    for text in requires:
        start = f"Requires-Dist: {Requirement(text).name}"
        line = rf"(?m)^{re.escape(start)}(?![\w.-]).*".encode()
        metadata = re.sub(line, f"Requires-Dist: {text}".encode(), metadata)
    yield metadata
