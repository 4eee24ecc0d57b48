"""Puts one tool in its folder, from verified downloads, and fits it for building TensorFlow."""

import os
import re
import shutil
import zipfile
from pathlib import Path, PurePosixPath

from tfrevive.catalog.model import (
    FOLDER_MARKS,
    Bundled,
    Conda,
    Download,
    Git,
    OwnArchive,
    Parts,
    Scattered,
    Tool,
    Wheels,
)
from tfrevive.core.cache import CHANGED_BY_USE
from tfrevive.core.console import say
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import locked, make_writable, write_atomically
from tfrevive.core.ownership import Written, claim, inventory, staged
from tfrevive.plan.layout import TRIPLET
from tfrevive.toolchain.archives import merge_into, unpack_archive
from tfrevive.toolchain.cuda_layout import finish_toolkit, gather_toolkit, unpack_runfile
from tfrevive.toolchain.git_source import unpack_commit

_TOOLKIT = ("include/cuda_runtime.h", "lib64/libcudart_static.a", "nvvm/libdevice")

_CRYPT_H = b"""\
/* Written by tf-revive. Python.h includes this header up to Python 3.10, and uses nothing in it.
   This sysroot has no libcrypt, so there is nothing to declare. */
"""


def install(tool: Tool, downloads: Path, tools: Path, git: Path) -> None:
    """The folder appears only when it is complete, so its existence is the record of success."""
    folder = tool.folder(tools)
    with locked(folder):
        if folder.exists():
            return
        with staged(folder) as new:
            unpack(tool, downloads, new, folder, git)
            claim(folder, Written(inventory(new), CHANGED_BY_USE))


def unpack(tool: Tool, downloads: Path, new: Path, folder: Path, git: Path) -> None:
    """Fill `new`, so that it works once it is renamed to `folder`."""
    say(f"    Unpacking {tool}")
    _fill(tool, downloads, new, folder, git)
    if tool.kind == "cuda":
        finish_toolkit(new)
    if tool.kind == "gcc":
        _adapt_gcc(new, folder)
    usual = (FOLDER_MARKS.get(tool.kind, ""), *(_TOOLKIT if tool.kind == "cuda" else ()))
    if missing := [name for name in (*usual, *tool.expect) if not (new / name).exists()]:
        raise ReviveError(
            f"{tool} unpacked without {', '.join(missing)}.",
            f"Correct its catalogue entry, or use another {tool.kind} with --set.",
        )


def _fill(tool: Tool, downloads: Path, new: Path, folder: Path, git: Path) -> None:
    files, scratch = [downloads / pin.file for pin in tool.pins], new.with_name("scratch")
    scratch.mkdir()
    match tool.source:
        case Conda():
            # Importing py-rattler would slow a run that has nothing to do.
            from tfrevive.toolchain import conda

            conda.link(files, new, folder, scratch)
        case Bundled(source):
            ignore = shutil.ignore_patterns("__pycache__")
            make_writable(shutil.copytree(source, new, ignore=ignore))
        case Git() as commit:
            unpack_commit(commit, git, downloads, new, scratch)
        case Scattered(root):
            gather_toolkit(root, new)
        case Parts():
            for number, file in enumerate(files):
                unpack_archive(file, scratch / f"{number}.whole", scratch / str(number))
                merge_into(scratch / f"{number}.whole", new)
        case Wheels():
            _gather_libraries(files, new / "lib")
        case OwnArchive(file):
            (unpack_runfile if tool.kind == "cuda" else unpack_archive)(file, new, scratch)
        case Download(unpack="archive"):
            unpack_archive(files[0], new, scratch)
        case Download(unpack="runfile"):
            unpack_runfile(files[0], new, scratch)
        case Download(unpack=kind):
            program = _bazel_in(files[0], scratch) if kind == "installer" else files[0]
            (new / "bin").mkdir(parents=True)
            shutil.copyfile(program, new / "bin" / tool.kind).chmod(0o755)


def _gather_libraries(wheels: list[Path], folder: Path) -> None:
    """NVIDIA's wheels have a folder for each library. Side by side, one path finds them all."""
    for wheel in wheels:
        with zipfile.ZipFile(wheel) as archive:
            for member in archive.infolist():
                if ".so" in (name := PurePosixPath(member.filename)).suffixes:
                    member.filename = name.name
                    archive.extract(member, folder)
    # A wheel cannot hold the link that the toolkit has, and cuDNN 8 asks for this name.
    for library in folder.glob("libnvrtc.so.*"):
        (folder / "libnvrtc.so").symlink_to(library.name)


def _bazel_in(installer: Path, scratch: Path) -> Path:
    """Bazel's installer is a script with a zip archive behind it."""
    try:
        with zipfile.ZipFile(installer) as archive:
            return Path(archive.extract("bazel-real", scratch))
    except (zipfile.BadZipFile, KeyError) as error:
        cure = 'For the bare program, write unpack = "program" in its catalogue entry.'
        raise ReviveError(f"{installer.name} is not one of Bazel's installers.", cure) from error


def _adapt_gcc(new: Path, folder: Path) -> None:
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
