"""Copies a virtualenv that a user has worked in, so that pip can change the copy."""

import filecmp
import os
import re
import shlex
import shutil
from collections.abc import Mapping, Set
from pathlib import Path

from tfrevive.core.files import walk, write_atomically
from tfrevive.core.ownership import BYTECODE, EVERYTHING, Status, Written, remove_ours
from tfrevive.runtime.distributions import (
    OWN_FOLDER,
    digest_of,
    digest_of_bytes,
    distributions_in,
    known_digests,
    rewrite,
)

LARGEST_SCRIPT = 1 << 20
# Kernels before 5.1 cut a script's first line there.
LONGEST_SHEBANG = 127
_LISTS = ("*.dist-info/RECORD", f"{OWN_FOLDER}/*.json", f"{OWN_FOLDER}/RECORD")
_OUR_LINKS = re.compile(r"bin/(python[\w.-]*|ptxas)")


def copy_virtualenv(venv: Path, new: Path) -> None:
    """`new` is a bare virtualenv, which keeps its own Python and gets all else from `venv`.

    Hard links cost no space, and are safe because pip unlinks a file before it writes one.
    """
    folders = [""]
    for name, entry in walk(venv):
        copy = new / name
        if entry.is_dir(follow_symlinks=False):
            copy.mkdir(exist_ok=True)
            folders.append(name)
        elif name == "pyvenv.cfg":
            _merge_settings(Path(entry), copy)
        elif not (_OUR_LINKS.fullmatch(name) and copy.is_symlink()):
            if copy.is_dir() and not copy.is_symlink():
                remove_ours(copy, EVERYTHING)
            copy.unlink(missing_ok=True)
            try:
                os.link(entry, copy, follow_symlinks=False)
            # Linux allows no link to another user's file, and some disks have none at all.
            except OSError:
                shutil.copy2(entry, copy, follow_symlinks=False)
    # Last, since one can be read-only.
    for name in reversed(folders):
        shutil.copymode(venv / name, new / name)


def _merge_settings(earlier: Path, new: Path) -> None:
    """What says where Python is comes from the new one, and the user's choices from the old."""
    old, own = (
        dict(re.findall(rb"^(\S+) *= *(.*)", it.read_bytes(), re.MULTILINE))
        for it in (earlier, new)
    )
    chosen = {key: it for key, it in old.items() if key not in own or key.startswith(b"include-")}
    write_atomically(new, b"".join(b"%s = %s\n" % item for item in {**own, **chosen}.items()))


def rename_paths(venv: Path, old: Path, new: Path) -> None:
    """Its scripts name its folder, and that of its tools."""
    files = [venv / "pyvenv.cfg", *venv.glob("bin/*"), *venv.glob("lib/*/site-packages/*.pth")]
    changed = {}
    for file in (it for it in files if it.is_file() and not it.is_symlink()):
        text = os.fsdecode(file.read_bytes()) if file.stat().st_size <= LARGEST_SCRIPT else ""
        if str(old) in text and "\0" not in text:
            changed[file] = os.fsencode(_renamed(text, old, new, file.parent.name == "bin"))
    rewrite(venv, changed)


def _renamed(text: str, old: Path, new: Path, is_script: bool) -> str:
    path = rf"{re.escape(str(old))}(?![\w.-])"

    def change(found: re.Match[str]) -> str:
        if found["program"] and (" " in str(new) or len(f"#!{new}/bin/python") > LONGEST_SHEBANG):
            # This is pip's own way to start a Python that a first line cannot name.
            return f"#!/bin/sh\n'''exec' \"{new}{found['program']}\" \"$0\" \"$@\"\n' '''"
        if found["program"]:
            return f"#!{new}{found['program']}"
        if found["bare"] is not None and is_script and " " not in str(old):
            return shlex.quote(f"{new}{found['bare']}")
        return f"{new}{found['bare'] or ''}"

    return re.sub(rf"\A#!{path}(?P<program>\S+)|(?<=[= ]){path}(?P<bare>\S*)|{path}", change, text)


def superseded(venv: Path, before: Mapping[str, Status], carried: Set[str], new: Path) -> Written:
    """The files of `venv` that the copy still has, or that were just as they had been installed.

    `before` is what `venv` had when it was copied, and `carried` is what has stayed in the copy.
    """
    if not before:
        return Written()
    known = known_digests(venv)
    lists = ((it, it.folder / "installed-files.txt") for it in distributions_in(venv) if it.is_egg)
    eggs = {f: at.stat().st_mtime_ns for it, at in lists if it.files for f in (*it.files, at)}

    def is_safe(name: str, status: Status) -> bool:
        file = venv / name
        # Another user's folder cannot be emptied.
        if not os.path.lexists(file) or not os.access(file.parent, os.W_OK):
            return False
        if name in carried:
            return True
        # setup.py notes no checksums, but it writes its list last.
        if file in eggs and isinstance(status, tuple) and status[1] <= eggs[file]:
            return True
        if isinstance(status, str):
            return bool(_OUR_LINKS.fullmatch(name))
        if digest_of(file) in known or _unedited_script(file, known):
            return True
        return (new / name).is_file() and filecmp.cmp(file, new / name, shallow=False)

    safe = {name: it for name, it in before.items() if is_safe(name, it)}
    if all(os.access(folder, os.W_OK) for folder in {(venv / name).parent for name in before}):
        return Written(safe, [BYTECODE, *_LISTS])
    return Written(safe)


def _unedited_script(file: Path, known: set[str]) -> bool:
    """The last release took the draft's folder out of each script, and left its checksum."""
    if file.parent.name != "bin" or file.stat().st_size > LARGEST_SCRIPT:
        return False
    return digest_of_bytes(file.read_bytes().replace(b"/venv/bin/", b"/.draft/venv/bin/")) in known
