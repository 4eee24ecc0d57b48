"""What conda-forge's GCC needs changed before it can build TensorFlow."""

import os
import re
from pathlib import Path

from tfrevive.core.files import write_atomically
from tfrevive.plan.layout import TRIPLET

_CRYPT_H = b"""\
/* Written by tf-revive. Python.h includes this header up to Python 3.10, and uses nothing in it.
   This sysroot has no libcrypt, so there is nothing to declare. */
"""


def adapt(new: Path, folder: Path) -> None:
    """`new` is the GCC as it is being installed, and `folder` is where it will be."""
    _drop_rpath(new, folder)
    _prefer_own_libstdcxx(new)
    supply_headers(new)


def supply_headers(folder: Path) -> None:
    """Mends an installed GCC in place too, so that a build that failed for this can resume."""
    headers = folder / TRIPLET / "sysroot/usr/include"
    if headers.is_dir() and not (headers / "crypt.h").exists():
        write_atomically(headers / "crypt.h", _CRYPT_H)


def _prefer_own_libstdcxx(new: Path) -> None:
    """The channel's newest libstdc++ is found first, and would tie programs to its symbols."""
    own = min(filter(Path.exists, (new / TRIPLET).glob("lib*/libstdc++.so.6.*")), default=None)
    links = [*new.glob("lib/libstdc++.so"), *new.glob("lib/gcc/*/*/libstdc++.so")]
    for link in [*links, *(new / TRIPLET).glob("lib*/libstdc++.so")] if own else []:
        link.unlink(missing_ok=True)
        link.symlink_to(os.path.relpath(str(own), link.parent.resolve()))


def _drop_rpath(new: Path, folder: Path) -> None:
    """conda-forge's GCC puts its own folder in every binary as an RPATH, through its specs file."""
    rpath = re.compile(rb"-rpath " + re.escape(bytes(folder / "lib")))
    for specs in new.glob("lib/gcc/*/*/specs"):
        write_atomically(specs, rpath.sub(b"", specs.read_bytes()))
