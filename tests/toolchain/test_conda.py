import io
import json
import sys
import tarfile

from tests.support.command import call

LINK = """
from pathlib import Path
from tfrevive.toolchain.conda import link
here = Path.cwd()
link([here / "tiny-1-0.tar.bz2"], here / "new", here / "final", here / "scratch")
"""


def test_unpacking_needs_no_certificates(tmp_path):
    index = {"name": "tiny", "version": "1", "build": "0", "build_number": 0, "subdir": "noarch"}
    members = {"info/index.json": json.dumps(index), "info/files": "file\n", "file": "content"}
    with tarfile.open(tmp_path / "tiny-1-0.tar.bz2", "w:bz2") as archive:
        for name, text in members.items():
            (member := tarfile.TarInfo(name)).size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    (tmp_path / "none").mkdir()
    (tmp_path / "none.pem").touch()
    env = {"SSL_CERT_FILE": tmp_path / "none.pem", "SSL_CERT_DIR": tmp_path / "none"}
    call(sys.executable, "-c", LINK, cwd=tmp_path, env=env)
    assert (tmp_path / "new/file").read_text() == "content"
