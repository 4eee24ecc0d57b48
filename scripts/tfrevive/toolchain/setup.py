"""From a plan to a Toolchain that is installed and has been seen to work."""

import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from tfrevive.core import ownership
from tfrevive.core.cache import BAZEL_FOLDERS, in_use
from tfrevive.core.console import step
from tfrevive.core.errors import BadInput
from tfrevive.core.files import fingerprint, locked, read_json, write_atomically, write_json
from tfrevive.core.process import run
from tfrevive.plan.compatibility import check_abi
from tfrevive.plan.layout import Layout, library_folder
from tfrevive.plan.own_tools import bazel_version, tensorflow_version
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.compilers import check_versions, confirm_compilers, confirm_headers
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources

# Raise it when a check is added here or to the rehearsal, so that what passed before gets it too.
CHECKS = 2


@dataclass(frozen=True)
class Toolchain:
    plan: SourcePlan
    confirmed: Mapping[str, str]
    """Versions as the tools themselves gave them."""


@contextmanager
def toolchain_for(plan: SourcePlan, sources: Sources, reserve: int = 0) -> Iterator[Toolchain]:
    """Set up what is missing, and hold the work folder against other runs for the block."""
    layout = plan.layout
    tools, git = plan.target.tools.values(), layout.helper("git")
    with in_use(layout.cache):
        provide(tools, layout.cache, sources, force=plan.force, reserve=reserve, git=git)
        with locked(layout.work):
            prepare_work_folder(plan)
            yield Toolchain(plan, _confirm(plan))


def prepare_work_folder(plan: SourcePlan) -> None:
    work = plan.layout.work
    for name in ("bin", "home", "tmp", "logs"):
        (work / name).mkdir(parents=True, exist_ok=True)
    for name in BAZEL_FOLDERS:
        ownership.reserve(work / name)
    # Scripts rather than links, since a link to a virtualenv's Python leaves the virtualenv.
    python = f'exec {shlex.quote(str(plan.layout.program("python")))} "$@"'
    # Whoever calls plain `bazel`, be it configure or the user, starts no server.
    bazel = (
        f'[ "$1" != --version ] || exec {shlex.quote(plan.bazel[0])} --version\n'
        f'exec {shlex.join(plan.bazel)} "$@"'
    )
    for name, body in (("python", python), ("python3", python), ("bazel", bazel)):
        launcher, text = work / "bin" / name, f"#!/bin/sh\n{body}\n".encode()
        if not launcher.exists() or launcher.read_bytes() != text:
            write_atomically(launcher, text)
        launcher.chmod(0o755)
    if plan.target.release.links_cuda and plan.target.backend == "cuda":
        _link_cuda(plan.layout)


def _link_cuda(layout: Layout) -> None:
    """Other tools have another work folder, so a link that is there is right."""
    tools = layout.target.tools
    cudnn = tools.get("cudnn", tools["cuda"])
    links = {
        "include": cudnn.folder(layout.cache.tools) / "include",
        "lib64": library_folder(cudnn, layout.cache.tools),
        "libcuda.so.1": layout.folder("cuda") / "lib64/stubs/libcuda.so",
    }
    layout.links.mkdir(exist_ok=True)
    for name, real in links.items():
        with suppress(FileExistsError):
            (layout.links / name).symlink_to(real)


def _confirm(plan: SourcePlan) -> dict[str, str]:
    key = fingerprint(CHECKS, plan.target.capabilities, plan.target.march, plan.force)
    stamp = plan.layout.work / f"confirmed-{key}.json"
    if isinstance(known := read_json(stamp), dict) and known.get("bazel"):
        return {name: str(version) for name, version in known.items()}
    with step("Confirming which compilers do the work"):
        _check_unpacked(plan)
        found = confirm_compilers(plan)
        found["python"] = _python_version(plan)
        found["bazel"] = bazel_version(plan.layout.program("bazel")) or "unknown"
        check_versions(plan, found)
        if not plan.force:
            confirm_headers(plan)
    write_json(stamp, found)
    return found


def _check_unpacked(plan: SourcePlan) -> None:
    """What the plan could not know while these were archives."""
    layout, source = plan.layout, plan.target.tools["tensorflow"]
    for finding in [] if plan.force else check_abi(plan.target, layout.cache.tools):
        raise BadInput(finding.cause, finding.cure, can_force=True)
    real = tensorflow_version(layout.folder("tensorflow"))
    if source.own_path and real and real.split(".")[:2] != source.version.split(".")[:2]:
        raise BadInput(
            f"{source.own_path} holds TensorFlow {real}, but it was taken for {source.version}.",
            f"Rename it to start with tensorflow-{real}, or unpack it and give the folder.",
        )


def _python_version(plan: SourcePlan) -> str:
    argv = [str(plan.layout.program("python")), "--version"]
    result = run(argv, env=plan.environment, cwd=plan.layout.work, timeout=120)
    result.check("Asking Python for its version", "Use another with --set python=.")
    match = re.search(r"\d+\.\d+\.\d+", result.output)
    return match[0] if match else "unknown"
