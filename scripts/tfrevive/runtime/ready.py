"""Describes a ready build as a wheel is described, so that one installer and one suite serve."""

from collections.abc import Sequence
from pathlib import Path

from packaging.version import Version

from tfrevive.catalog.model import Catalog, Ready, Target
from tfrevive.package.contents import Contents, WheelName
from tfrevive.package.distribution import READY, Distribution
from tfrevive.plan.resolve import DEFAULT_TARGET, resolve_target


def ready_target(catalog: Catalog, ready: Ready, capabilities: Sequence[str], march: str) -> Target:
    """`capabilities` and `march` are those of the machine that it is for."""
    tools = {"tensorflow": ready.tensorflow, "python": ready.python}
    tools |= dict(zip(("cuda", "cudnn"), ready.libraries, strict=False))
    # It only compiles the simulated card.
    tools["host-gcc"] = resolve_target(catalog, DEFAULT_TARGET).tools["host-gcc"]
    return Target(
        name=ready.name,
        summary=describe(ready),
        evidence=ready.evidence,
        tools=tools,
        capabilities=tuple(capabilities) if ready.libraries else (),
        march=march,
        xla=False,
        system="Linux",
        features=(),
        patches=(),
        replaced=(),
        base=ready.name,
        overrides=(),
        method=READY,
    )


def describe(ready: Ready) -> str:
    maker = "The official" if ready.kind == "official" else "conda-forge's"
    device = f"with CUDA {ready.cuda}" if ready.cuda else "for the CPU"
    needs = "needs AVX" if ready.avx else "needs no AVX"
    return f"{maker} TensorFlow {ready.tensorflow.version}, {device}; {needs}"


def ready_subject(catalog: Catalog, target: Target, downloads: Path) -> Distribution:
    """Nothing has been downloaded, so its binaries are not known. They are read once installed."""
    ready = catalog.ready[target.base]
    if pin := ready.wheel:
        distribution, version, tag = pin.file.removesuffix(".whl").split("-", 2)
    else:
        pins = ready.tensorflow.pins
        pin = next((it for it in pins if it.file.startswith("tensorflow-base-")), pins[0])
        distribution, version, tag = "tensorflow", ready.tensorflow.version, "py3-none-any"
    name = WheelName(distribution, Version(version), tag)
    return Distribution(catalog, target, Contents(downloads / pin.file, [], name), ready=ready)
