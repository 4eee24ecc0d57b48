import sys
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.command import call
from tests.support.needs import program
from tests.support.wheel_record import assert_record_is_right, record_row
from tfrevive.core.elf import Damaged, InMemory, open_reader
from tfrevive.package.writing import Changes, Edit, edited, write_wheel

INFO = "thing-1.2.dist-info"
MEMBERS = {
    "thing/library.so": b"0123456789",
    "thing/caf\u00e9, two.txt": b"kept " * 100,
    "thing-1.2.data/purelib/more.py": b"",
    f"{INFO}/METADATA": b"Metadata-Version: 2.1\nName: thing\nVersion: 1.2\n\nVersion: 9",
    f"{INFO}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n\n",
}
CHANGES = Changes(
    label="retarget.sm30",
    build_tag="0abc",
    members={"thing/library.so": (InMemory(b"0123456789"), [Edit(6, 3, b"x"), Edit(1, 2, b"yz")])},
    notes={"NOTE.txt": "changed"},
)


@pytest.fixture
def written(tmp_path):
    original = tmp_path / "thing-1.2-py3-none-any.whl"
    rows = "".join(f'"{name}",{",".join(record_row(data))}\n' for name, data in MEMBERS.items())
    with zipfile.ZipFile(original, "w") as archive:
        for name, data in {f"{INFO}/RECORD": rows, **MEMBERS}.items():
            info = zipfile.ZipInfo(name, (2021, 6, 10, 20, 5, 16))
            info.external_attr = (0o100755 if name.endswith(".so") else 0o100644) << 16
            archive.writestr(info, data, zipfile.ZIP_DEFLATED if data else zipfile.ZIP_STORED)
    with zipfile.ZipFile(original) as archive, open_reader(original) as source:
        write_wheel(archive, source, CHANGES, new := tmp_path / CHANGES.file_name(original.name))
    return new


def test_the_copy_is_a_whole_wheel_with_its_own_version(written, tmp_path):
    assert written.name == "thing-1.2+retarget.sm30-0abc-py3-none-any.whl"
    assert_record_is_right(written)
    call(program("unzip"), "-tq", written, cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--isolated"]
    call(*pip, "--target=site", written, cwd=tmp_path)
    site, info = tmp_path / "site", tmp_path / "site/thing-1.2+retarget.sm30.dist-info"
    assert (site / "thing/library.so").read_bytes() == b"0yz345x\x00\x009"
    assert (site / "thing/library.so").stat().st_mode & 0o100
    assert (site / "more.py").exists()
    assert (info / "METADATA").read_text().endswith("Version: 1.2+retarget.sm30\n\nVersion: 9")
    assert (info / "WHEEL").read_text().endswith("any\nBuild: 0abc\n")
    assert (info / "NOTE.txt").read_text() == "changed"


def test_no_date_comes_from_the_clock(written):
    with zipfile.ZipFile(written) as archive:
        assert {info.date_time for info in archive.infolist()} == {(2021, 6, 10, 20, 5, 16)}


@given(
    st.binary(max_size=30), st.lists(st.tuples(st.integers(0, 32), st.integers(1, 6)), max_size=3)
)
def test_edits_move_nothing_and_are_refused_if_they_overlap(data, places):
    edits = [Edit(offset, size, b"!") for offset, size in places]
    touched = [at for offset, size in places for at in range(offset, offset + size)]
    if len(set(touched)) < len(touched) or max(touched, default=-1) >= len(data):
        with pytest.raises((ValueError, Damaged)):
            list(edited(InMemory(data), edits))
        return
    wanted = bytearray(data)
    for offset, size in places:
        wanted[offset : offset + size] = b"!".ljust(size, b"\0")
    assert b"".join(edited(InMemory(data), edits)) == wanted
