"""Which drivers support a wheel's GPU code."""

from collections.abc import Iterator

from packaging.version import Version

from tfrevive.core.findings import Finding
from tfrevive.plan.ptx_compilers import driver_for
from tfrevive.wheel.subject import Subject


def driver_findings(subject: Subject, driver: str | None) -> Iterator[Finding]:
    if not driver:
        return
    compiler, for_cuda = subject.contents.ptx_compiler, _driver_for_cuda(subject)
    update = "Install a newer driver: `doctor` names the last one for the card."
    if for_cuda and Version(driver) < Version(for_cuda):
        cause = f"This TensorFlow's CUDA needs driver {for_cuda} or later, not {driver}."
        cure = f"{update} Or take a route that `doctor` lists for this driver."
        yield Finding("driver-too-old", "error", cause, cure)
    elif compiler and Version(driver) < driver_for(Version(compiler)):
        cause = f"Driver {driver} does not support this wheel's code, which {compiler} compiled."
        cure = f"{update} Or retarget on the machine with that driver: install --route retarget"
        yield Finding("driver-too-old", "error", cause, cure)


def _driver_for_cuda(subject: Subject) -> str | None:
    if subject.ready:
        return subject.ready.driver
    if not subject.contents.cuda:
        return None
    # From CUDA 11 on, one driver serves every release with the same first number.
    wanted = Version(subject.contents.cuda).release
    family = wanted[:1] if wanted[0] >= 11 else wanted
    toolkits = (tool for tool in subject.catalog.tools["cuda"].values() if tool.number)
    alike = (it for it in toolkits if Version(it.version).release[: len(family)] == family)
    return min(filter(None, (tool.driver for tool in alike)), key=Version, default=None)
