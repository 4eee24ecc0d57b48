"""Gives back the TensorFlow that an environment has, so that installing again keeps it."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from tfrevive.catalog.model import Catalog, Ready
from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.files import sha256_of
from tfrevive.doctor.routes import ready_target_for
from tfrevive.machine.described import Patient
from tfrevive.machine.profile import Profile
from tfrevive.package.contents import Contents
from tfrevive.package.distribution import Distribution, distribution_for
from tfrevive.package.reading import installed_contents, read_contents
from tfrevive.plan.resolve import as_typed
from tfrevive.runtime.choice import Choice
from tfrevive.runtime.packages import tensorflows_in
from tfrevive.runtime.ready import ready_subject, ready_target
from tfrevive.workflows.install import InstallOptions


def kept_ready_route(
    earlier: Choice, catalog: Catalog, patient: Patient, order: InstallOptions
) -> Distribution:
    """It is judged as it was before, unless the machine has been described anew."""
    ready = _ready(earlier, catalog, order.into)
    assert ready
    if earlier.march and order.request.machine == earlier.request.machine:
        target = ready_target(catalog, ready, earlier.capabilities, earlier.march)
    else:
        target = ready_target_for(catalog, ready, patient)
    return ready_subject(catalog, target, order.cache.downloads)


def kept_wheel(
    earlier: Choice,
    catalog: Catalog,
    settings: Sequence[str],
    machine: Profile,
    order: InstallOptions,
) -> Distribution:
    """`settings` are those of this run. The wheel itself is needed only to repair it."""
    if earlier.is_whole_in(order.into):
        contents = _installed(earlier, order.into)
    else:
        contents = read_contents(_wheel_again(earlier, catalog, order))
    stored = [it.replace(f"={earlier.folder}/", f"={order.into}/") for it in earlier.settings]
    found = distribution_for(
        catalog, contents, None, earlier.target, [*stored, *settings], lambda: machine
    )
    has_own = as_typed(settings).keys() & {"cuda", "cudnn"}
    ready = None if has_own else _ready(earlier, catalog, order.into)
    return replace(found, ready=ready, built_for=earlier.march)


def _ready(earlier: Choice, catalog: Catalog, into: Path) -> Ready | None:
    if earlier.ready and earlier.ready not in catalog.ready:
        raise BadInput(
            f"{into} has the route {earlier.ready}, which is not in the catalogue.",
            "Give the --toolchains file that it was installed with, or name another --route.",
        )
    return catalog.ready[earlier.ready] if earlier.ready else None


def _installed(earlier: Choice, into: Path) -> Contents:
    (package,) = tensorflows_in(into / "venv", earlier.wheel.partition("-")[0])
    found = installed_contents(Path(earlier.file or earlier.wheel), package.folder, package.files)
    assert found.wheel
    tag = "-".join(earlier.wheel.removesuffix(".whl").split("-")[-3:])
    return replace(found, wheel=replace(found.wheel, tag=tag))


def _wheel_again(earlier: Choice, catalog: Catalog, order: InstallOptions) -> Path:
    for file in _places(earlier, catalog, order):
        if file.is_file() and earlier.sha256 in (None, sha256_of(file)):
            return file
    flag = f"--route {earlier.request.route}" if earlier.request.route else "--wheel"
    raise ReviveError(
        f"TensorFlow's files in {order.into} have changed, and {earlier.wheel} is not at hand.",
        f"Run this again with {flag}, to have them put back.",
    )


def _places(earlier: Choice, catalog: Catalog, order: InstallOptions) -> Iterator[Path]:
    # Importing requests would slow a run that has nothing to fetch.
    from tfrevive.toolchain.single_file import named_wheel

    yield from [Path(earlier.file)] if earlier.file else []
    for folder in (order.cache.wheels, Path("dist").absolute()):
        yield from folder.glob(f"*/{glob.escape(Path(earlier.file or earlier.wheel).name)}")
    name, version, *_, python, _, platform = earlier.wheel.split("-")
    # An earlier release did not note where its wheel came from. Ours have a label or a build tag.
    is_official = "manylinux" in platform and "+" not in version
    if earlier.request.release or (
        not earlier.sha256 and earlier.file == earlier.wheel and is_official
    ):
        series = f"{python[2]}.{python[3:]}" if python.startswith("cp") else None
        yield named_wheel(f"{name}=={version}", series, catalog, order.cache, order.sources)
