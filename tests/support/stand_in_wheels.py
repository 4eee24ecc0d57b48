"""Wheels of plain Python, which real pip installs in a moment. One stands in for the demo's."""

import base64
import hashlib
import sys

from tests.support.binaries import wheel
from tfrevive.catalog.load import load_catalog
from tfrevive.package.distribution import find_distribution

WORKING = """
def build_info():
    return {"host_gcc": "none", "nvcc_gcc": "none"}

def matmul(left, right, device=-1):
    return [[sum(a * b for a, b in zip(row, column)) for column in zip(*right)] for row in left]

def convolve(image, window):
    def at(row, column):
        part = (line[column:] for line in image[row:])
        return sum(a * b for pair in zip(part, window) for a, b in zip(*pair))

    steps = range(len(image) - len(window) + 1)
    return [[at(row, column) for column in steps] for row in steps]

def main():
    print("a script")
"""


def _row(member):
    name, data = member[0], member[1] if isinstance(member[1], bytes) else member[1].encode()
    digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(data)}\n"


def package(folder, name, text, version="1", needs=(), more=None):
    info = f"{name}-{version}.dist-info"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    members = {
        f"{name}.py": text,
        **(more or {}),
        f"{info}/METADATA": "\n".join([*lines, *(f"Requires-Dist: {it}" for it in needs), ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
    }
    members[f"{info}/RECORD"] = "".join(map(_row, members.items())) + f"{info}/RECORD,,\n"
    folder.mkdir(parents=True, exist_ok=True)
    return wheel(folder, members, name=f"{name}-{version}", tag="py3-none-any")


def stand_in_distribution(folder, text=WORKING, needs=()):
    """For the Python that runs the tests, so that nothing is downloaded."""
    file = package(folder, "tfrevive_demo", text, needs=needs)
    return find_distribution(load_catalog(), file, "demo", [f"python={sys.executable}"], folder)
