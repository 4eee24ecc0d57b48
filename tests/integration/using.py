"""Uses an installed environment as its owner does, from a shell that has nothing else."""

import os
import re
from pathlib import Path

from tests.support.command import call
from tests.support.machines import assert_it_learned, first_model
from tests.support.needs import program
from tests.virtual_card.machine import VirtualMachine

BARE = ("env", "-i", "PATH=/usr/bin:/bin", "CUDA_VISIBLE_DEVICES=")


# With no help from tf-revive's own check. Each part is opened by cuDNN itself.
OPEN_CUDNN = """
import ctypes, glob, os, re
folders = os.environ["LD_LIBRARY_PATH"].split(":")
files = lambda pattern: [f for d in folders for f in glob.glob(f"{glob.escape(d)}/{pattern}")]
for name in ("cudart", "cublas"):
    ctypes.CDLL(min(files(f"lib{name}.so.*")))
cudnn = ctypes.CDLL(min(files("libcudnn.so.*")))
print(cudnn.cudnnGetVersion())
for file in files("libcudnn_*.so.?"):
    part = re.search(r"libcudnn_(\\w+)", file)[1].title().replace("_", "")
    if hasattr(cudnn, f"cudnn{part}VersionCheck"):
        assert getattr(cudnn, f"cudnn{part}VersionCheck")() == 0
        print(part)
"""


def home_variables(home):
    """For another home folder. pip still needs this machine's own settings to reach its index."""
    folders = {"XDG_CONFIG_HOME": ".config", "XDG_CACHE_HOME": ".cache"}
    return {"HOME": home, **{n: os.environ.get(n, Path.home() / f) for n, f in folders.items()}}


def on(machine, *variables):
    """A prefix like BARE, for a virtual machine."""
    return ("env", "-i", "PATH=/usr/bin:/bin", f"LD_LIBRARY_PATH={machine.folder}", *variables)


def activated(into, *argv, prefix=BARE, **more):
    script = '. "$0/activate"; exec "$@"'
    return call(*prefix, "sh", "-euc", script, into, *argv, cwd=into.parent, **more)


def directly(into, *argv, prefix=BARE, **more):
    """As an editor or cron starts it, with no `activate`."""
    return call(*prefix, into / "venv/bin/python", *argv, cwd=into.parent, **more)


def assert_it_trains(into, cpu=None):
    """With `cpu`, on that model of qemu's."""
    emulator = [program("qemu-x86_64"), "-cpu", cpu] if cpu else []
    python = into / "venv/bin" / ("python-itself" if cpu else "python")
    assert_it_learned(activated(into, *emulator, python, "-c", first_model()).stdout)


def assert_cudnn_is_whole(into):
    """On a system that has the driver only as libcuda.so.1."""
    prefix = on(VirtualMachine(into.parent / "driver with no card"))
    version, *parts = directly(into, "-c", OPEN_CUDNN, prefix=prefix).stdout.split()
    assert len(parts) == {"7": 0, "8": 6, "9": 4}[version[0]], parts


def assert_ready(result, into, route, capability=None):
    """`result` is that of one `install`."""
    assert re.search(rf"^The route\n +{re.escape(route)}\b", result.stderr, re.M), result.stderr
    assert re.search(r"^passed +fit\b", result.stdout, re.M), result.stdout
    if capability:
        assert re.search(r"^passed +libraries .*libcudnn", result.stdout, re.M), result.stdout
        assert_cudnn_is_whole(into)
        assert re.search(r"^passed +GPU code\b", result.stdout, re.M), result.stdout
        assert re.search(rf"^simulated +accepts {capability}\b", result.stdout, re.M), result.stdout
    last = result.stdout.splitlines()[-1]
    assert last.startswith("Ready.")
    assert str(into / "activate") in last
