"""BUILD files written from the labels that TensorFlow's tree asks of a repository."""

import re
from collections import defaultdict
from pathlib import Path

_LABEL = re.compile(r'"@([\w-]+)(?://([\w/]*)(?::([\w./+-]+))?)?"')
_FILE = re.compile(r".*(\.[a-z]+|LICEN[SC]E|COPYING|NOTICE)")
_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'
_RULE = '''"""Stands in for a library or a program in an analysis, and fails if it is ever run."""

def _hollow(ctx):
    program = ctx.actions.declare_file(ctx.label.name + ".absent")
    ctx.actions.write(program, "#!/bin/sh\\nexit 1\\n", is_executable = True)
    return [DefaultInfo(executable = program), CcInfo(), PyInfo(transitive_sources = depset())]

hollow = rule(implementation = _hollow, executable = True)
'''


def labels_in(tree):
    """By repository, then by package: the names of the targets."""
    found = defaultdict(lambda: defaultdict(set))
    files = (
        f for f in tree.rglob("*") if f.name.endswith(("BUILD", ".bazel", ".bzl")) and f.is_file()
    )
    for file in files:
        for repository, package, name in _LABEL.findall(file.read_text("utf-8", "replace")):
            found[repository][package].add(name or package.rpartition("/")[2] or repository)
    return found


def hollow_files(packages, taken):
    """With `taken`, the top package has a BUILD file already."""
    files = {"hollow.bzl": _RULE}
    for package, names in sorted(packages.items()):
        lines = ['load("//:hollow.bzl", "hollow")\n', _PUBLIC]
        for name in sorted(names):
            if name == "friends":
                lines.append('package_group(name = "friends", packages = ["//..."])\n')
            elif _FILE.fullmatch(name):
                lines.append(f'exports_files(["{name}"])\n')
            else:
                lines.append(f'hollow(name = "{name}")\n')
        if package or not taken:
            files[str(Path(package, "BUILD.bazel"))] = "".join(lines)
    return files


def abseil_files(packages):
    """Abseil comes with no BUILD files, so each label in use is an alias of one library."""
    alias = 'alias(name = "{}", actual = "//:absl")\n'
    return {
        f"{package}/BUILD.bazel": _PUBLIC + "".join(map(alias.format, sorted(names)))
        for package, names in sorted(packages.items())
        if package
    }
