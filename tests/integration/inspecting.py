"""Looks at results with tools other than the product."""

import json
import re
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path

from tests.integration.parts import cuobjdump
from tests.support.needs import program


def record_of(wheel):
    return json.loads(wheel.with_name(wheel.name + ".json").read_text())


def place_of(recorded, home):
    """Where a path in a record is on this machine."""
    return Path(recorded.replace("$TF_REVIVE_HOME", str(home)))


def demo_library(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / wheel.stem)
    return folder / wheel.stem / "tfrevive_demo/libdemo.so"


def demo_info(wheel, folder):
    """What the compiled code says about itself."""
    script = "import json, tfrevive_demo; print(json.dumps(tfrevive_demo.build_info()))"
    place = demo_library(wheel, folder).parents[1]
    return json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=place))


def readelf(option, file):
    return subprocess.check_output([program("readelf"), "-W", option, file], text=True)


def cuobjdump_counts(*files):
    counts = {"cubin": Counter(), "ptx": Counter()}
    for file in files:
        # It exits 255 on a file with no GPU code.
        command = [cuobjdump(), "--list-elf", "--list-ptx", file]
        listing = subprocess.run(command, capture_output=True, text=True).stdout
        for architecture, kind in re.findall(r"\.sm_(\d+)\.(cubin|ptx)$", listing, re.MULTILINE):
            counts[kind][architecture] += 1
    return counts


def checks_in(result):
    return {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def statuses(checks):
    return {name: check["status"] for name, check in checks.items()}
