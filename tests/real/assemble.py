"""Assembles TensorFlow 2.14.1 and its Bazel repositories, for a build that needs no network.

    python -m tests.real.assemble [FOLDER]

prints the flags that point `invoke build` at them. A second run remakes only what has changed.
"""

import shlex
import sys
from pathlib import Path

from tests.integration.parts import PARTS, sh
from tests.real.registries import unpack
from tests.real.repositories import REPOSITORIES, TENSORFLOW
from tests.real.stand_ins import abseil_files, hollow_files, labels_in
from tfrevive.core.files import fingerprint, locked, remove_tree
from tfrevive.core.ownership import staged

QUICK = "--bazel-arg=--config=quick"
OVERLAYS = Path(__file__).with_name("overlay")
FLAGS = """\
common --experimental_repository_disable_download
# Debian has no XNNPACK of the right age.
build --define=tflite_with_xnnpack=false --define=tflite_kernel_use_xnnpack=false
# The shortest compile. A rule's own -O3 comes after --copt, but before --per_file_copt.
build:quick --per_file_copt=.*@-O0 --host_copt=-O0 --force_pic
"""


def assemble(work=PARTS / "assembled"):
    """Fills `work`, and returns the --set values that build from it."""
    tree, bazelrc = work / "tensorflow", work / "overrides.bazelrc"
    folders = {name: work / "repositories" / name for name in sorted(REPOSITORIES)}
    with locked(work):
        _make(work, tree, TENSORFLOW, {".bazelrc.user": f"import {bazelrc}\n"})
        labels = labels_in(tree)
        for name, folder in folders.items():
            _make(work, folder, REPOSITORIES[name], _own_files(name, tree, labels[name]))
        lines = (f"common --override_repository={name}={path}\n" for name, path in folders.items())
        bazelrc.write_text(FLAGS + "".join(lines))
    return [f"tensorflow={tree}", f"replace.bazel_skylib={folders['bazel_skylib']}"]


def _own_files(name, tree, labels):
    """Everything that is written over the unpacked source."""
    repository = REPOSITORIES[name]
    files = {
        file: "".join(f"def {macro}(*args, **kwargs):\n    pass\n" for macro in macros.split())
        for file, macros in repository.no_ops.items()
    }
    links = {"BUILD.bazel": repository.build_file} if repository.build_file else {}
    for path, origin in (links | dict(repository.links)).items():
        files[path] = (tree / "third_party" / origin).read_text("utf-8")
    for file in sorted((OVERLAYS / name).rglob("*")):
        if file.is_file():
            files[str(file.relative_to(OVERLAYS / name))] = file.read_text("utf-8")
    if repository.hollow:
        files = hollow_files(labels, taken=repository.build_file) | files
    if not repository.source:
        for package in sorted({Path(), *(Path(path).parent for path in files)}):
            files.setdefault(str(package / "BUILD.bazel"), "")
    if name == "com_google_absl":
        files |= abseil_files(labels)
    return files


def _make(work, folder, repository, files):
    stamp, recipe = work / "stamps" / folder.name, fingerprint(repr(repository), files)
    if folder.exists() and stamp.exists() and stamp.read_text() == recipe:
        return
    remove_tree(folder)
    with staged(folder) as new:
        (new / repository.into).mkdir(parents=True)
        if repository.source:
            (unpacked := new.with_name("unpacked")).mkdir()
            wanted = [f"{repository.root}/{part}".strip("/") for part in repository.only or [""]]
            unpack(repository.source, wanted, unpacked)
            (unpacked / repository.root).replace(new / repository.into)
        for patch in repository.patches:
            sh("patch", "-p1", "--batch", "-i", work / "tensorflow/third_party" / patch, cwd=new)
        for path, old, replacement in repository.edits:
            text = (new / path).read_text("utf-8")
            assert old in text, f"{folder.name}/{path} does not contain {old}"
            (new / path).write_text(text.replace(old, replacement), "utf-8")
        for path, text in files.items():
            (new / path).parent.mkdir(parents=True, exist_ok=True)
            (new / path).write_text(text, "utf-8")
        (new / "WORKSPACE").touch()
    stamp.parent.mkdir(exist_ok=True)
    stamp.write_text(recipe)


if __name__ == "__main__":
    settings = assemble(*(Path(text).resolve() for text in sys.argv[1:2]))
    print(shlex.join(f"--set={text}" for text in settings))
