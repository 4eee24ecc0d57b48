"""The steps of a build, in order. Each does nothing if its work is already done."""

import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tfrevive.build import rehearsal
from tfrevive.build.awake import staying_awake
from tfrevive.build.bazel import new_log, run_to_the_end
from tfrevive.build.bazelrc import patch_bazelrc
from tfrevive.build.configure import ensure_configured
from tfrevive.build.disk_room import require_room
from tfrevive.build.effect import check_effect
from tfrevive.build.outputs import folder_name, make_folder
from tfrevive.build.package import make_library, make_wheel
from tfrevive.build.record import digest_of, move_up, publish, read_record
from tfrevive.build.replacements import ensure_replacements
from tfrevive.build.testing import run_tests
from tfrevive.build.tree import changed_files, ensure_tree, source_state
from tfrevive.catalog.plan import Plan
from tfrevive.core.console import say, step
from tfrevive.core.files import beside, fingerprint, scratch
from tfrevive.core.secrets import without_credentials
from tfrevive.mirror.bazel_downloads import take_bazel_downloads
from tfrevive.toolchain.setup import Toolchain, toolchain_for
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.space import MEGABYTE

UNPROVEN = "unproven"
_PACKAGERS = {"wheel": (make_wheel, ".whl"), "libtensorflow": (make_library, ".tar.gz")}


@dataclass(frozen=True)
class Prepared:
    """A configured tree, which no other run can touch."""

    toolchain: Toolchain
    changes: Mapping[str, str | None]
    state: str
    """Names everything that decides what a build makes."""


@contextmanager
def prepared(plan: Plan, sources: Sources, reserve: int = 0) -> Iterator[Prepared]:
    layout = plan.layout
    with toolchain_for(plan, sources, reserve) as toolchain:
        prepare_tree(plan)
        take_bazel_downloads(sources.folder, layout.cache)
        changes = changed_files(layout.folder("tensorflow"), layout.tree)
        flags = [without_credentials(flag) for flag in plan.user_args]
        inputs = (layout.work.name, source_state(layout.tree), plan.configure_env, flags, changes)
        yield Prepared(toolchain, changes, fingerprint(*inputs))


def prepare_tree(plan: Plan) -> None:
    ensure_tree(plan)
    ensure_replacements(plan)
    ensure_configured(plan)
    patch_bazelrc(plan.layout.user_rc, plan.bazelrc)


def configure(plan: Plan, sources: Sources) -> None:
    with prepared(plan, sources):
        check_effect(plan)


def rehearse(plan: Plan, sources: Sources) -> list[str]:
    with prepared(plan, sources) as tree:
        check_effect(plan)
        return [*rehearsal.rehearse(plan, tree.state), *rehearsal.downloaded_python(plan)]


def test(plan: Plan, sources: Sources, patterns: Sequence[str]) -> None:
    with prepared(plan, sources) as tree:
        check_effect(plan)
        rehearsal.ensure_rehearsed(plan, tree.state)
        with staying_awake():
            run_tests(plan, patterns)


def build(plan: Plan, sources: Sources, dist: Path, prove: Callable[[Path], None]) -> Path:
    """Returns the wheel, the archive or the folder. It is in `unproven` until `prove` returns."""
    layout, folder = plan.layout, dist / plan.target.name
    # An unwritable folder should be found now, not after the compile.
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    # What a resumed build has made already is measured later, under the lock.
    space = 0 if layout.output_base.exists() else plan.output_mb * MEGABYTE
    with prepared(plan, sources, reserve=space) as tree:
        # The tag goes in the wheel's name, where it must start with a digit.
        tag = "0" + tree.state[:8]
        packaged = plan.artifact in _PACKAGERS
        pattern = f"*-{tag}-*{_PACKAGERS[plan.artifact][1]}" if packaged else folder_name(plan, tag)
        if result := _finished(folder, pattern):
            say("Nothing has changed since this was built.")
            return result
        if not (result := _finished(folder / UNPROVEN, pattern)):
            if not plan.force:
                require_room(plan)
            result = _compile(tree, tag, folder / UNPROVEN)
        prove(result)
        return move_up(result)


def _compile(tree: Prepared, tag: str, folder: Path) -> Path:
    plan = tree.toolchain.plan
    flags = check_effect(plan)
    rehearsal.ensure_rehearsed(plan, tree.state)
    log = new_log(plan, "build")
    with staying_awake():
        # Everything is downloaded in this pass, so a dead address shows before hours of work.
        with step("Fetching and analysing with Bazel"):
            run_to_the_end(plan, Plan.bazel_analysis, log, "Analysing")
        rehearsal.ensure_python_rehearsed(plan, tree.state)
        with step("Compiling with Bazel"):
            expected = plan.target.release.actions.get(plan.artifact, 0)
            run_to_the_end(plan, Plan.bazel_build, log, "Compiling", expected)
        with step("Packaging"), scratch(plan.layout.work / "packaging") as staging:
            package = _PACKAGERS[plan.artifact][0] if plan.artifact in _PACKAGERS else make_folder
            result = package(plan, tag, staging, log)
            return publish(
                result, folder, tree.toolchain, flags=flags, changes=tree.changes, log=log
            )


def _finished(folder: Path, pattern: str) -> Path | None:
    for file in folder.glob(pattern):
        record = read_record(file)
        if record and record.sha256 == digest_of(file):
            # `smoke` takes the wheel whose record is newest, and this is the one just asked for.
            beside(file, ".json").touch()
            return file
        kept = file.replace(beside(file, f".{int(time.time())}.rejected"))
        say(f"{file.name} does not match a build record, so it is built again. It is now {kept}")
    return None
