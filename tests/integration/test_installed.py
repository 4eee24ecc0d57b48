"""tf-revive as an installed command, away from the checkout.

Three routes must give the same files. test_sharing.py builds with those of the third.
"""

import shutil
import sys
import zipfile

from tests.support.command import ROOT, call
from tests.support.git import commit_all
from tests.support.needs import program
from tests.support.wheel_record import assert_licensed
from tfrevive.mirror.packages import own_wheel


def members(wheel):
    with zipfile.ZipFile(wheel) as archive:
        infos = (info for info in archive.infolist() if ".dist-info/" not in info.filename)
        return {i.filename: (archive.read(i), bool(i.external_attr >> 16 & 0o100)) for i in infos}


def test_from_a_checkout_a_git_url_and_a_mirror(demo, no_network, tmp_path):
    git, copy = program("git"), tmp_path / "repository"
    listing = call(git, "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listing.stdout.split("\0")):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, copy / name)
    commit_all(copy)
    for folder, source in (("checkout", ROOT), ("url", f"git+{copy.as_uri()}")):
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, source, cwd=tmp_path)
        (wheel,) = tmp_path.glob(f"{folder}/*.whl")
        assert members(wheel) == members(own_wheel(tmp_path))
        assert_licensed(wheel)

    call(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    call("venv/bin/pip", "install", "--quiet", wheel, cwd=tmp_path)
    shutil.copytree(demo.parent, tmp_path / "dist/demo")
    built = call(*no_network, "venv/bin/tf-revive", "build", "--target=demo", cwd=tmp_path).stdout
    assert built.startswith(str(tmp_path / "dist/demo" / demo.name))
    assert "passed     matmul" in call("venv/bin/tf-revive", "smoke", cwd=tmp_path).stdout
