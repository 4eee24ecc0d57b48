"""Makes the new wheel from verified inputs, and accounts for every GPU module in it."""

import hashlib
import textwrap
import zipfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from tfrevive.catalog.entries import as_wheel
from tfrevive.catalog.model import LeftOut
from tfrevive.core.console import listed, say, step
from tfrevive.core.elf import open_reader
from tfrevive.core.ownership import scratch
from tfrevive.package.reading import NOTICE
from tfrevive.package.record import put_with_record
from tfrevive.package.writing import Changes, write_wheel
from tfrevive.plan.retarget_plan import OUTPUT_MB, RetargetPlan
from tfrevive.retarget.bridging import build_bridge
from tfrevive.retarget.compiler import compiler_for
from tfrevive.retarget.conda_package import wheel_for_pip
from tfrevive.retarget.conversion import Converted, convert_all
from tfrevive.retarget.host_code import ASKS_VERSION
from tfrevive.retarget.libraries import Library, excuse_for, libraries_in, require_found
from tfrevive.retarget.modules import Module
from tfrevive.retarget.ptx import cannot
from tfrevive.retarget.python_code import new_files
from tfrevive.toolchain.provide import provide, show_licences
from tfrevive.toolchain.single_file import obtain
from tfrevive.toolchain.sources import Sources
from tfrevive.toolchain.space import MEGABYTE, download_size, require_space

_NEVER_LOADED = "This relocatable code is input for a linker. No program loads it."


def gather(plan: RetargetPlan, sources: Sources, reserve: int = 0) -> dict[str, Path]:
    """The plan's inputs by key, each of which has just been compared with its pinned checksum.

    The caller holds the cache. `reserve` bytes must be free afterwards.
    """
    cache, tools = plan.layout.cache, plan.target.tools
    inputs = {key: tools[key] for key in plan.inputs}
    if not plan.force:
        needed = download_size(inputs.values(), cache.downloads) + reserve
        require_space(cache.root, needed, "Retargeting")
    programs = ["python", *(["host-gcc"] if tools["tensorflow"].bridge else [])]
    provide([tools[key] for key in programs], cache, sources, force=plan.force)
    show_licences(list(inputs.values()))
    with step("Fetching and verifying the PTX compiler and TensorFlow"):
        python = plan.layout.program("python")
        # The compiler is tried before the large wheel, since it is the one that can be missing.
        files = {key: obtain(inputs[key], cache, sources, python) for key in reversed(inputs)}
    return {key: files[key] for key in inputs}


def make_with_record(plan: RetargetPlan, sources: Sources, folder: Path) -> Path:
    inputs = gather(plan, sources, OUTPUT_MB * MEGABYTE)
    with scratch(plan.layout.cache.work / f"wheel-{plan.build_tag}") as staging:
        wheel, work = make_wheel(plan, inputs, staging)
        details = {**plan.to_json(), "retarget": work}
        return put_with_record(wheel, folder, details, plan.layout.cache)


def make_wheel(
    plan: RetargetPlan, inputs: Mapping[str, Path], folder: Path
) -> tuple[Path, dict[str, object]]:
    """Returns the wheel, which is in `folder`, and what its record says of the work."""
    target, pins = plan.target, plan.inputs
    official = target.tools["tensorflow"]
    newer_cards = [int(number.replace(".", "")) for number in target.capabilities[1:]]
    with (
        wheel_for_pip(official, inputs["tensorflow"], plan.layout.cache) as original,
        zipfile.ZipFile(original) as archive,
        open_reader(original) as source,
    ):
        with step("Reading its GPU modules"):
            libraries = list(libraries_in(archive, source, official, newer_cards))
            modules = [module for library in libraries for module in library.modules]
            left_out = [
                (module, excuse_for(module, official.left_out))
                for module in modules
                if not module.ptx
            ]
            wanted = [module for module in modules if module.ptx]
            require_found(official, libraries)
        with (
            compiler_for(
                inputs["ptx-compiler"], pins["ptx-compiler"].sha256, plan.layout.cache
            ) as compiler,
            step(f"Compiling {len(wanted)} GPU modules, {plan.jobs} at a time"),
        ):
            converted = convert_all(wanted, compiler, plan.jobs)
            if kept := sum(not result.seconds for result in converted):
                say(f"    {kept} of them were compiled already.")
        stacks = {kernel: size for result in converted for kernel, size in result.stacks.items()}
        files = {}
        if official.bridge:
            with step("Compiling the bridge to CUDA 10.2"):
                stubs = {stub for library in libraries for stub in library.stubs}
                gcc = plan.layout.program("host-gcc")
                bridge = build_bridge(gcc, stubs, official.ptx, stacks, folder)
                files = new_files(archive, bridge, inputs["libdevice"])
        elif stacks:
            raise cannot(f"These kernels recurse with larger stack frames:\n{listed([*stacks])}")
        with step("Writing the new wheel"):
            members = {
                library.name: (library.source, library.edits(converted)) for library in libraries
            }
            changes = Changes(
                label=plan.label,
                build_tag=plan.build_tag,
                members=members,
                notes={NOTICE: notice(plan, [*members, *files])},
                files=files,
            )
            wheel = folder / changes.file_name(as_wheel(pins["tensorflow"]))
            write_wheel(archive, source, changes, wheel)
    return wheel, account(libraries, converted, left_out)


def account(
    libraries: Sequence[Library],
    converted: Sequence[Converted],
    left_out: Sequence[tuple[Module, LeftOut]],
) -> dict[str, object]:
    kernels = [kernel for result in converted for kernel in result.code.kernels.values()]
    times = [result.seconds for result in converted if result.seconds]
    return {
        "kernels": len(kernels),
        "rewritten": sum((Counter(result.rewritten) for result in converted), Counter[str]()),
        "largest": {
            name: max((getattr(kernel, name) or 0 for kernel in kernels), default=0)
            for name in ("registers", "shared_bytes", "stack_bytes")
        },
        "recursive_kernels": sum(kernel.stack_bytes is None for kernel in kernels),
        "larger_stacks": {
            name: size for result in converted for name, size in sorted(result.stacks.items())
        },
        "gate_lowered_in": [library.name for library in libraries if library.gate],
        "ptx_version_raised_in": [library.name for library in libraries if library.query],
        "made_to_do_nothing": [name for library in libraries for name in library.emptied],
        "compiled_now": len(times),
        "compiler_cpu_seconds": round(sum(times), 1),
        "left_out": [
            {**_place(module), "name": why.name, "reason": why.because, "ops": why.ops}
            for module, why in left_out
        ],
        "not_loaded": [
            {
                "library": library.name,
                "modules": library.linker_inputs,
                "reason": _NEVER_LOADED,
                "ops": [],
            }
            for library in libraries
            if library.linker_inputs
        ],
        "converted": [
            {
                **_place(result.module),
                "kernels": len(result.code.kernels),
                "opt_level": result.level,
                "sha256": hashlib.sha256(result.cubin).hexdigest(),
            }
            for result in converted
        ],
    }


def notice(plan: RetargetPlan, changed: Sequence[str]) -> str:
    """The Apache licence asks that changed files say so. Nothing here may vary between runs."""
    wheel, compiler = plan.inputs["tensorflow"], plan.inputs["ptx-compiler"]
    official = plan.target.tools["tensorflow"]
    bridged = ["It calls CUDA 10.2 through the libraries that are named for CUDA 11 below."]
    paragraphs = [
        f"This is not an official TensorFlow wheel. tf-revive made it from {wheel.file} (sha256"
        f" {wheel.sha256}) with NVIDIA's {compiler.file} (sha256 {compiler.sha256}).",
        "Its GPU code is recompiled for compute capability 3.0, its minimum capability is lowered"
        f" to 3.0, and {ASKS_VERSION} reports PTX version {official.ptx} for it."
        f" It is experimental{', and needs a CPU with AVX' if official.avx else ''}.",
        *(bridged if official.bridge else ()),
        *(f"{omission.name} is left out. {omission.because}" for omission in official.left_out),
        "It holds Google's and NVIDIA's code, under their licences. These are new or changed:",
    ]
    wrapped = (textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs)
    return "\n\n".join([*wrapped, "".join(f"  {name}\n" for name in changed)])


def _place(module: Module) -> dict[str, object]:
    return {"library": module.library, "module": module.number}
