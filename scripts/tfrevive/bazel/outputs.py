"""Takes the outputs of any label out of Bazel's folders, so that they work anywhere."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tfrevive.core.console import say
from tfrevive.core.elf import NEEDED, RPATH, RUNPATH, SONAME, dynamic_entries
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import fingerprint
from tfrevive.core.process import Argv, run
from tfrevive.plan.source_plan import SourcePlan

_MADE = re.compile(r"^Target \S+ up-to-date:\n((?:  \S.*\n)+)", re.MULTILINE)
_SOURCE = re.compile(r"^(?:WARNING: )?.*?//(\S*):(\S+) is a source file", re.MULTILINE)
_OUTPUT_ROOT = re.compile(r"^(.*bazel-out/[^/]+/\w+|bazel-bin|bazel-genfiles)/")


def folder_name(plan: SourcePlan, build_tag: str) -> str:
    """Two packages can have a rule of one name, so a label's folder also has its fingerprint."""
    if plan.artifact in plan.target.release.artifacts:
        return f"{plan.artifact}-{build_tag}"
    rule = re.sub(r"[^\w.+-]", "_", re.split(r"[/:]", plan.artifact)[-1])
    return f"{rule}-{build_tag}-{fingerprint(plan.artifact)[:6]}"


def make_folder(plan: SourcePlan, build_tag: str, folder: Path, log: Path) -> Path:
    """A folder under `folder`, with what Bazel's last run in `log` says that it made."""
    result = folder / folder_name(plan, build_tag)
    copies: dict[Path, Path] = {}
    paths = listed_outputs(log.read_text("utf-8", "replace").rpartition("\n$ ")[2])
    for path, place in _places(paths, plan).items():
        # The files of other repositories are named from the output base.
        base = plan.layout.output_base if path.startswith("external/") else plan.layout.tree
        _copy(base / path, result / place, copies)
    if not copies:
        cure = (
            "Name a rule that makes files, such as a cc_binary or a genrule. The source files of a"
            f" filegroup are not outputs; they are in {plan.layout.tree}"
        )
        raise ReviveError(f"{plan.artifact} makes no files.", cure)
    _bring_libraries(plan, result, copies, log)
    scrub_rpaths(plan, result, log)
    return result


def listed_outputs(text: str) -> list[str]:
    made = [line.strip() for block in _MADE.findall(text) for line in block.splitlines()]
    return [*made, *(str(Path(package, name)) for package, name in _SOURCE.findall(text))]


def _places(paths: list[str], plan: SourcePlan) -> dict[str, Path]:
    """Outputs that would take one place keep their packages' paths, so that none is lost."""
    whole = {path: Path(_OUTPUT_ROOT.sub("", path)) for path in paths}
    short = {inside: _shortened(inside, plan) for inside in whole.values()}
    wanted = Counter(short.values())
    return {
        path: short[inside] if wanted[short[inside]] == 1 else inside
        for path, inside in whole.items()
    }


def _shortened(inside: Path, plan: SourcePlan) -> Path:
    """An output in a label's own package goes at the top. Any other keeps its package's path."""
    for label in plan.labels:
        repository, _, rest = label.partition("//")
        package = Path(repository.replace("@", "external/"), rest.partition(":")[0])
        if inside.is_relative_to(package):
            return inside.relative_to(package)
    return inside


def _copy(source: Path, copy: Path, copies: dict[Path, Path]) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        for entry in sorted(source.iterdir()):
            _copy(entry, copy / entry.name, copies)
    elif not copy.exists():
        shutil.copyfile(source, copy).chmod(0o755 if source.stat().st_mode & 0o100 else 0o644)
        copies[copy] = source
        # A program that is linked against a library asks for it by this name.
        for name in dynamic_entries(copy, SONAME):
            if not (link := copy.with_name(Path(name).name)).exists():
                link.symlink_to(copy.name)


def _bring_libraries(plan: SourcePlan, result: Path, copies: dict[Path, Path], log: Path) -> None:
    """Bazel's programs find Bazel's libraries by paths that exist only in its own folders."""
    waiting = list(copies)
    while waiting:
        copy = waiting.pop()
        libraries = list(_built_libraries(plan, copies[copy]))
        for library in libraries:
            if not (result / library.name).exists():
                say(f"    Adding {library.name}, which {copy.name} needs")
                _copy(library, result / library.name, copies)
                waiting.append(result / library.name)
        if libraries:
            point_at(plan, copy, result, log)


def _built_libraries(plan: SourcePlan, binary: Path) -> Iterator[Path]:
    entries = ":".join([*dynamic_entries(binary, RPATH), *dynamic_entries(binary, RUNPATH)])
    origin = str(binary.resolve().parent)
    folders = [Path(e.replace("$ORIGIN", origin)) for e in entries.split(":") if "$ORIGIN" in e]
    for name in dynamic_entries(binary, NEEDED):
        places = (folder / Path(name).name for folder in folders)
        found = next(filter(Path.is_file, places), None)
        # NVIDIA's libraries are copied into Bazel's folders, but are not ours to pass on.
        if found and "local_config_cuda" not in found.resolve().parts:
            yield found


def scrub_rpaths(plan: SourcePlan, unpacked: Path, log: Path) -> None:
    for file in sorted(
        path for path in unpacked.rglob("*") if path.is_file() and not path.is_symlink()
    ):
        for tag, keep_kind in ((RPATH, ["--force-rpath"]), (RUNPATH, [])):
            entries = ":".join(dynamic_entries(file, tag)).split(":")
            kept = [e for e in entries if not Path(e).is_relative_to(plan.layout.cache.root)]
            if kept == entries:
                continue
            say(f"    Removing the build cache from the RPATH of {file.relative_to(unpacked)}")
            edit = [*keep_kind, "--set-rpath", ":".join(kept)] if kept else ["--remove-rpath"]
            _patchelf(plan, edit, file, log)


def point_at(plan: SourcePlan, file: Path, folder: Path, log: Path) -> None:
    """Make `file` look for its libraries in `folder`, wherever the two are moved together."""
    rpath = Path("$ORIGIN", os.path.relpath(folder, file.parent))
    _patchelf(plan, ["--set-rpath", rpath], file, log)


def _patchelf(plan: SourcePlan, edit: Argv, file: Path, log: Path) -> None:
    argv: Argv = [plan.layout.helper("patchelf"), *edit, file]
    file.chmod(file.stat().st_mode | 0o200)
    cure = "Remove the -rpath flag that put the path there."
    run(argv, env=plan.environment, log=log).check("patchelf", cure)
