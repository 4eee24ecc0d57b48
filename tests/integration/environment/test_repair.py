"""Installing again puts back what tf-revive installed, and keeps all that is the user's."""

import os
import shutil

from tests.support.command import call
from tests.support.needs import missing, program
from tests.support.stand_in_wheels import WORKING, package


def test_what_is_lost_edited_or_replaced_is_put_back(owner):
    owner.first_install("--with=extra")
    owner.shell(f'"$0/venv/bin/pip" install {package(owner.folder, "mine", WORKING)}')
    (notes := owner.file("notes.txt")).write_text("mine")
    owner.file("mine.py").write_text("my own change")
    whole = owner.versions()

    (tool,) = owner.into.glob("tools/python-*")
    names = [
        "base_data.py",
        "tfrevive_demo.py",
        "extra-2.dist-info/RECORD",
        "pip/_internal/main.py",
    ]
    lost = [*map(owner.file, names), tool / "lib/python3.8/json/tool.py", tool / "lib/libz.so.1"]
    lost += [owner.into / name for name in ("venv/bin/python", "venv/bin/base", "constraints.txt")]
    for file in lost:
        file.unlink()
    owner.install()
    assert all(file.exists() for file in lost)
    assert not owner.kept()

    owner.file("base_data.py").write_text("DATA = 2")
    owner.install()
    assert owner.file("base_data.py").read_text() == "DATA = 1"
    assert [it.read_text() for it in owner.into.glob("venv.kept/**/*.py")] == ["DATA = 2"]

    shutil.unpack_archive(next(owner.index.glob("base-2*")), owner.file(""), "zip")
    assert "base 2 does not suit" in owner.install()
    assert owner.versions() == whole
    assert (notes.read_text(), owner.file("mine.py").read_text()) == ("mine", "my own change")
    assert "Nothing has changed" in owner.install()

    owner.file("tfrevive_demo.py").unlink()
    owner.wheel.rename(elsewhere := owner.folder / "elsewhere.whl")
    assert "Run this again with --wheel" in owner.install(expect=1)
    owner.install(f"--wheel={elsewhere}")
    assert owner.file("tfrevive_demo.py").exists()


def test_a_copy_that_was_restored_has_nothing_to_keep(owner):
    owner.first_install()
    owner.shell('cp -r "$0" backup; rm -r "$0"; cp -r backup "$0"')
    # The lists are then older than the files, as they are after some copies.
    for record in owner.file("").glob("*/RECORD"):
        os.utime(record, (0, 0))
    owner.wheel = package(owner.folder, "tfrevive_demo", f"{WORKING}\n", "2")
    assert "Repairing" not in owner.first_install()
    assert not owner.kept()


def test_files_of_another_user_are_copied(owner):
    if os.getuid():
        missing("only root can give a file away")
    owner.first_install("--with=extra")
    os.chown(owner.file("extra.py"), 1234, 1234)
    # Without these rights, root is held to the same rules as anyone.
    plain = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search,-fowner"]

    def install(**more):
        flags = [f"--wheel={owner.wheel}", "--with=addon"]
        return call(*plain, *owner.command(*flags), cwd=owner.folder, env=owner.env, **more)

    owner.file("extra.py").chmod(0o600)
    assert "extra.py belongs to user 1234" in install(expect=1).stderr
    owner.file("extra.py").chmod(0o644)
    os.chown(owner.file("extra-2.dist-info"), 1234, 1234)
    install()
    assert owner.shell('"$0/venv/bin/extra"') == "a script\n"
