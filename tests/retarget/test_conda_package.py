"""A small package in conda's layout stands in for TensorFlow's. The integration tests use that."""

import io
import tarfile
import zipfile

from tests.support.wheel_record import assert_record_is_right
from tfrevive.retarget.conda_package import pack_as_wheel

PACKAGES = "lib/python3.9/site-packages"
METADATA = b"Name: a\nRequires-Dist: six (~=1.15.0)\nRequires-Dist: sixty (>=1)\n"


def test_the_wheel_has_the_packages_files_and_none_of_condas_own(tmp_path):
    files = {
        "info/index.json": b"{}",
        "bin/toco": b"#!/a/long/placeholder/python",
        f"{PACKAGES}/a/code.so": b"code",
        f"{PACKAGES}/a/__pycache__/b.pyc": b"",
        **{f"{PACKAGES}/a-1.dist-info/{name}": b"" for name in ("RECORD", "direct_url.json")},
        f"{PACKAGES}/a-1.dist-info/METADATA": METADATA,
    }
    with tarfile.open(tmp_path / "a.tar.bz2", "w:bz2") as package:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(data), 0o775 if name.endswith(".so") else 0o664
            package.addfile(member, io.BytesIO(data))
    pack_as_wheel(tmp_path / "a.tar.bz2", ["six>=1.15"], tmp_path / "a.whl")
    assert_record_is_right(tmp_path / "a.whl")
    with zipfile.ZipFile(tmp_path / "a.whl") as wheel:
        modes = {it.filename: it.external_attr >> 16 & 0o777 for it in wheel.infolist()}
        metadata = wheel.read("a-1.dist-info/METADATA")
    assert modes == {
        "a/code.so": 0o755,
        "a-1.dist-info/METADATA": 0o644,
        "a-1.dist-info/RECORD": 0o644,
    }
    assert metadata == METADATA.replace(b"six (~=1.15.0)", b"six>=1.15")
