"""Someone who works in an environment, with real pip and uv and a real pinned Python.

TensorFlow is a stand-in that installs in a moment, and the index is a folder of such wheels.
test_real_wheel.py does the main things again with the real ones.
"""

import shutil
import sys
from pathlib import Path

from tests.support.command import INVOKE, call
from tests.support.needs import missing
from tests.support.stand_in_wheels import WORKING, package


def uv():
    return shutil.which("uv", path=Path(sys.executable).parent) or missing("uv is not installed")


class Owner:
    def __init__(self, folder):
        self.folder, self.into, self.index = folder, folder / "my env", folder / "index"
        self.wheel = package(folder, "tfrevive_demo", WORKING, needs=["base<2"])
        for version in ("1", "2"):
            package(self.index, "base", WORKING, version, more={"base_data.py": "DATA = 1"})
            package(self.index, "addon", WORKING, version, needs=[f"base>={version}"])
            package(self.index, "extra", WORKING, version)
        self.env = {
            **dict.fromkeys(("PIP_NO_INDEX", "UV_NO_CONFIG"), "1"),
            **dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), self.index),
            "UV_CACHE_DIR": folder / "uv",
            "UV_OFFLINE": "1",
            "JUPYTER_DATA_DIR": folder / "jupyter",
        }

    def command(self, *flags):
        return [*INVOKE, "install", f"--into={self.into}", *flags]

    def install(self, *flags, expect=0, **variables):
        done = call(*self.command(*flags), cwd=self.folder, env=self.env | variables, expect=expect)
        return done.stdout + done.stderr

    def first_install(self, *flags, **more):
        return self.install(f"--wheel={self.wheel}", *flags, **more)

    def shell(self, line, expect=0, **variables):
        """With the folder as $0."""
        done = call(
            "sh", "-ec", line, self.into, cwd=self.folder, env=self.env | variables, expect=expect
        )
        return done.stdout + done.stderr

    def file(self, name):
        (packages,) = self.into.glob("venv/lib/python*/site-packages")
        return packages / name

    def versions(self):
        found = (it.stem.split("-") for it in self.file("").glob("*.dist-info"))
        return {name: version for name, version in found if name not in ("pip", "setuptools")}

    def kept(self):
        return sorted(str(it.relative_to(self.into)) for it in self.into.glob("**/*.kept*"))
