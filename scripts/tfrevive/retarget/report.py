"""Accounts for every GPU module of a retargeted wheel: in its record, and inside the wheel."""

import hashlib
import textwrap
from collections import Counter
from collections.abc import Sequence

from tfrevive.catalog.model import LeftOut
from tfrevive.plan.retarget_plan import RetargetPlan
from tfrevive.retarget.conversion import Converted
from tfrevive.retarget.host_code import ASKS_VERSION
from tfrevive.retarget.libraries import Library
from tfrevive.retarget.modules import Module

_NEVER_LOADED = "This relocatable code is input for a linker. No program loads it."


def account(
    libraries: Sequence[Library],
    converted: Sequence[Converted],
    left_out: Sequence[tuple[Module, LeftOut]],
) -> dict[str, object]:
    kernels = [kernel for it in converted for kernel in it.code.kernels.values()]
    times = [it.seconds for it in converted if it.seconds]
    return {
        "kernels": len(kernels),
        "rewritten": sum((Counter(it.rewritten) for it in converted), Counter[str]()),
        "largest": {
            name: max((getattr(kernel, name) or 0 for kernel in kernels), default=0)
            for name in ("registers", "shared_bytes", "stack_bytes")
        },
        "recursive_kernels": sum(kernel.stack_bytes is None for kernel in kernels),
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
            {"library": it.name, "modules": it.linker_inputs, "reason": _NEVER_LOADED, "ops": []}
            for it in libraries
            if it.linker_inputs
        ],
        "converted": [
            {
                **_place(it.module),
                "kernels": len(it.code.kernels),
                "opt_level": it.level,
                "sha256": hashlib.sha256(it.cubin).hexdigest(),
            }
            for it in converted
        ],
    }


def notice(plan: RetargetPlan, changed: Sequence[str]) -> str:
    """The Apache licence asks that changed files say so. Nothing here may vary between runs."""
    wheel, compiler = plan.inputs["tensorflow"], plan.inputs["ptx-compiler"]
    paragraphs = [
        f"This is not an official TensorFlow wheel. tf-revive made it from {wheel.file} (sha256"
        f" {wheel.sha256}) with NVIDIA's {compiler.file} (sha256 {compiler.sha256}).",
        "Its GPU code is recompiled for compute capability 3.0, its minimum capability is lowered"
        f" to 3.0, and {ASKS_VERSION} reports no PTX version below 3.5. It is experimental, and"
        " needs a CPU with AVX.",
        *(
            f"{it.name} is left out. {it.because}"
            for it in plan.target.tools["tensorflow"].left_out
        ),
        "It holds Google's and NVIDIA's code, under their licences. These files are changed:",
    ]
    wrapped = (textwrap.fill(text, 100, break_on_hyphens=False) for text in paragraphs)
    return "\n\n".join([*wrapped, "".join(f"  {name}\n" for name in changed)])


def _place(module: Module) -> dict[str, object]:
    return {"library": module.library, "module": module.number}
