"""The task that writes a bundle, and the installation that a bundle starts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import Catalog, Conda, Tool
from tfrevive.core.cache import create_cache, in_use
from tfrevive.core.console import step
from tfrevive.core.errors import BadInput
from tfrevive.core.files import beside, fingerprint, locked, read_json, write_json
from tfrevive.core.folders import PROJECT, Cache
from tfrevive.core.ownership import scratch
from tfrevive.core.secrets import scrubbed
from tfrevive.core.table import read_toml, toml_text
from tfrevive.machine.detect import this_machine
from tfrevive.machine.examine import examine
from tfrevive.mirror.bundle import (
    FILES,
    LIST,
    PINNED,
    TOOLCHAINS,
    BundleList,
    check_archive_name,
    pack_installer,
    read_list,
    write_archive,
    write_list,
)
from tfrevive.mirror.packages import package_wheels
from tfrevive.mirror.save import add_files
from tfrevive.package.audit import running_findings
from tfrevive.package.distribution import Distribution, find_distribution
from tfrevive.package.libraries import libraries_for
from tfrevive.package.reading import package_folders, read_installed
from tfrevive.package.record import portable
from tfrevive.plan.profile_rules import reaches
from tfrevive.runtime.additions import by_name
from tfrevive.runtime.constraints import CONSTRAINTS, constraints_text
from tfrevive.runtime.environment import (
    comes_with_python,
    gpu_requirements_for,
    python_for,
    requirements_for,
    wheel_name,
)
from tfrevive.runtime.packages import link_wheel, locked_packages
from tfrevive.runtime.ready import ready_subject, ready_target
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.single_file import fetch_any
from tfrevive.toolchain.sources import MANIFEST, Sources
from tfrevive.workflows.install import Installed, InstallOptions, install

_ANOTHER = "Make a bundle for this machine: describe it with --profile, or with --gpu and --cpu."


def bundle(
    distribution: Distribution, order: InstallOptions, glibc: str, toolchains: Path | None
) -> None:
    """`order.into` is the archive. `toolchains` is the user's own catalogue, which goes along."""
    cache, sources = order.cache, order.sources
    tools = _pinned([python_for(distribution), *libraries_for(distribution)])
    pins = [pin for tool in tools for pin in tool.pins]
    pins += (
        [distribution.ready.wheel]
        if distribution.is_ready_build and distribution.ready and distribution.ready.wheel
        else []
    )
    place = cache.work / f"bundle-{fingerprint(order.into)}"
    with in_use(cache), locked(place), scratch(place) as folder:
        # The run that this one has waited for may have written it.
        check_archive_name(order.into)
        with step("Fetching and verifying the pinned files"):
            fetch_any(pins, cache, sources)
        files = {f"{PINNED}/{pin.file}": cache.downloads / pin.file for pin in pins}
        with step(f"Fetching the Python packages, for glibc {glibc}"):
            wheels = _package_wheels(distribution, order, glibc, folder)
            add_files({wheel.name: wheel for wheel in wheels}, folder / FILES)
        files |= {f"{FILES}/{n}": folder / FILES / n for n in (MANIFEST, *(w.name for w in wheels))}
        files |= dict(_own_wheel(distribution, folder, cache)) | dict(
            _own_catalogue(toolchains, tools, folder)
        )
        pack_installer(
            distribution.catalog, folder / "installer.tar.gz", glibc, folder, cache, sources
        )
        write_list(folder, _list_for(distribution, order, glibc))
        files |= {name: folder / name for name in ("installer.tar.gz", LIST)}
        write_archive(files, order.into)


def unbundle(folder: Path, into: Path, kernel: bool) -> Installed:
    """install.sh has checked the files, and has made an empty cache for this run alone."""
    wanted, cache, machine = read_list(folder), Cache.default(), this_machine()
    if wanted.avx and "avx" not in machine.cpu_flags:
        raise BadInput("This TensorFlow needs a CPU with AVX, and this one has none.", _ANOTHER)
    if not reaches(machine.glibc, wanted.glibc):
        raise BadInput(f"This bundle is for glibc {wanted.glibc}, not {machine.glibc}.", _ANOTHER)
    catalog = load_catalog(folder / TOOLCHAINS if (folder / TOOLCHAINS).exists() else None)
    if wanted.ready:
        target = ready_target(
            catalog, catalog.ready[wanted.ready], wanted.capabilities, wanted.march
        )
        distribution = ready_subject(catalog, target, cache.downloads)
    else:
        wheel = folder / "wheel" / str(wanted.wheel)
        distribution = _judged_here(catalog, wheel, wanted)
    create_cache(cache)
    # Links spare a second copy of gigabytes.
    for file in (folder / PINNED).iterdir():
        (cache.downloads / file.name).symlink_to(file)
    sources = Sources(folder / FILES, offline=True)
    order = InstallOptions(into, cache, sources, kernel or wanted.kernel, wanted.packages)
    return install(distribution, order, smoke=True)


def _judged_here(catalog: Catalog, wheel: Path, wanted: BundleList) -> Distribution:
    machine = examine()[0]
    if not wanted.uses_card:
        machine = replace(machine, cards=())
    found = find_distribution(
        catalog, wheel, wanted.target, wanted.settings, wheel.parent, lambda: machine
    )
    for fault in running_findings(found, machine):
        raise BadInput(fault.cause, _ANOTHER)
    return found


def _pinned(tools: Sequence[Tool]) -> Sequence[Tool]:
    if own := [str(tool.own_path) for tool in tools if tool.own_path]:
        cause = f"A bundle holds only pinned files, and these are your own: {', '.join(own)}."
        raise BadInput(cause, "Use `fetch --wheel W --to DIR`, and copy those yourself.")
    return tools


def _package_wheels(
    distribution: Distribution, order: InstallOptions, glibc: str, folder: Path
) -> list[Path]:
    python, cache = python_for(distribution), order.cache
    wanted = [*requirements_for(distribution), *gpu_requirements_for(distribution), *order.packages]
    if comes_with_python(distribution):
        provide([python], cache, order.sources)
        home = python.folder(cache.tools)
        contents = read_installed(distribution.contents.path, package_folders(home))
        text = constraints_text(replace(distribution, contents=contents), home)
        (folder / CONSTRAINTS).write_text(text, "utf-8")
        wanted += ["--constraint", str(folder / CONSTRAINTS)]
    else:
        wanted.append(str(link_wheel(distribution, folder)))
    locked = locked_packages(distribution, order.sources)
    return package_wheels(python, wanted, folder, cache, order.sources, glibc, locked)


def _own_wheel(
    distribution: Distribution, folder: Path, cache: Cache
) -> Iterator[tuple[str, Path]]:
    if not distribution.is_ready_build:
        name, record = (
            f"wheel/{wheel_name(distribution).file}",
            beside(distribution.contents.path, ".json"),
        )
        yield name, distribution.contents.path
        # The record of an earlier release can hold its builder's paths.
        if stored := read_json(record):
            write_json(copy := folder / "record.json", portable(stored, cache))
            yield f"{name}.json", copy


def _own_catalogue(
    file: Path | None, tools: Sequence[Tool], folder: Path
) -> Iterator[tuple[str, Path]]:
    """A bundle downloads nothing, so it needs no password. Comments, which can hold one, go too."""
    if file:
        copy = folder / "toolchains.toml"
        copy.write_text(toml_text(scrubbed(read_toml(file).values)), "utf-8")
        yield TOOLCHAINS, copy
    for source in (tool.source for tool in tools if isinstance(tool.source, Conda)):
        if source.lock.parent.parent != PROJECT:
            yield str(Path(TOOLCHAINS).with_name("locks") / source.lock.name), source.lock


def _list_for(distribution: Distribution, order: InstallOptions, glibc: str) -> BundleList:
    target, ready = distribution.target, distribution.ready if distribution.is_ready_build else None
    # A path means nothing on the other machine, and the tool that it names has done its work.
    settings = [text for text in target.overrides if "/" not in text]
    if distribution.is_for_a_machine:
        settings = [text for text in settings if text.startswith("python=")]
    return BundleList(
        ready=ready.name if ready else None,
        wheel=None if ready else wheel_name(distribution).file,
        target=None if ready or distribution.is_for_a_machine else target.base,
        settings=settings,
        capabilities=target.capabilities,
        march=target.march,
        glibc=glibc,
        avx=ready.avx if ready else bool(distribution.contents.avx),
        uses_card=bool(distribution.contents.code.containers),
        packages=[by_name(it) for it in order.packages],
        kernel=order.kernel,
    )
