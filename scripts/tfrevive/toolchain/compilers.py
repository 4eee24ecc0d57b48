"""Proves the compiler switch: builds a program and a Python extension, and asks who made them."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.ownership import scratch
from tfrevive.core.process import Argv, run
from tfrevive.plan.builder_rules import PINNED_PYTHON
from tfrevive.plan.source_plan import SourcePlan

PROBE = Path(__file__).with_name("probe.cc")
TIME_LIMIT_SECONDS = 600
# The macros of instruction sets that GCC uses unasked once -march allows them.
_INSTRUCTION_SET = re.compile(
    r"#define __((?:S?SSE|AVX|FMA|BMI|F16C|POPCNT|LZCNT|MOVBE|XOP)\w*?)__ 1"
)

EXTENSION = Path(__file__).with_name("extension.cc")
_WHERE = (
    "import sysconfig; print('python=' + sysconfig.get_path('include'))\n"
    "import numpy; print('numpy=' + numpy.get_include())"
)


def confirm_compilers(plan: SourcePlan) -> dict[str, str]:
    """The versions that really did the work, by key: host-gcc, and with CUDA nvcc-gcc and cuda."""
    with scratch(plan.layout.work / "compiler-check") as folder:
        _check_builder_cpu(plan)
        return read_report(plan, _build_and_run_probe(plan, folder))


def read_report(plan: SourcePlan, text: str) -> dict[str, str]:
    """Raise unless what the probe printed is what was planned."""
    report = dict(re.findall(r"^([\w-]+)=(.*)$", text, re.MULTILINE))
    keys = [key for key in ("host-gcc", "nvcc-gcc", "cuda") if key in plan.target.tools]
    found = {key: report[key] for key in keys}
    check_versions(plan, found)
    if report["host-gcc-abi"] != report.get("nvcc-gcc-abi", report["host-gcc-abi"]):
        raise ReviveError(
            "The host GCC and nvcc's GCC default to different C++ string ABIs.",
            "Use one compiler for both, by leaving nvcc-gcc unset.",
        )
    return found


def check_versions(plan: SourcePlan, found: Mapping[str, str]) -> None:
    for key, version in found.items():
        tool = plan.target.tools[key]
        if tool.number and not f"{version}.".startswith(f"{tool.version}."):
            cure = "If the catalogue entry or the file is your own, name it for its real version."
            if not tool.own_path:
                cure = f"Delete {plan.layout.folder(key)} and run the command again. {cure}"
            raise ReviveError(f"{key} should be {tool.version}, but {version} did the work.", cure)


def instruction_sets(plan: SourcePlan, march: str) -> set[str]:
    argv: Argv = [plan.layout.program("host-gcc"), f"-march={march}", "-dM", "-E", "-xc", "-"]
    cure = "Use --set march= with a name that this GCC lists above, or another host-gcc."
    macros = _output(plan, plan.layout.work, argv, f"Trying -march={march}", cure)
    return set(_INSTRUCTION_SET.findall(macros))


def _output(plan: SourcePlan, folder: Path, argv: Argv, what: str, cure: str) -> str:
    log = plan.layout.work / "logs/compiler-check.log"
    result = run(argv, env=plan.environment, cwd=folder, log=log, timeout=TIME_LIMIT_SECONDS)
    return result.check(what, cure).output


def _check_builder_cpu(plan: SourcePlan) -> None:
    if lacking := instruction_sets(plan, plan.target.march) - instruction_sets(plan, "native"):
        raise ReviveError(
            f"-march={plan.target.march} uses {', '.join(sorted(lacking))}, which this CPU lacks,"
            " and the build runs the programs that it compiles.",
            "Use a march that both machines can run. --set march=x86-64 suits all.",
        )


def _build_and_run_probe(plan: SourcePlan, folder: Path) -> str:
    layout, target = plan.layout, plan.target
    host: Argv = [layout.program("host-gcc"), f"-B{layout.binutils}", f"-march={target.march}"]
    with_kernel = ["-DWITH_KERNEL"] if target.backend == "cuda" else []
    _output(
        plan,
        folder,
        [*host, "-std=c++11", *with_kernel, "-c", PROBE, "-o", "host.o"],
        "Compiling C++ with the host GCC",
        "Use another compiler with --set host-gcc=. It must have its C++ part installed.",
    )
    kernel = _compile_kernel(plan, folder) if with_kernel else []
    libraries = (
        ["-lc++"] if target.system == "Darwin" else ["-lstdc++", "-ldl", "-lpthread", "-lrt"]
    )
    _output(
        plan,
        folder,
        [*host, "host.o", *kernel, *libraries, "-o", "probe"],
        "Linking the compilers' output",
        "Use one compiler for both, by leaving nvcc-gcc unset.",
    )
    return _output(
        plan,
        folder,
        [folder / "probe"],
        "Running a program made by the host GCC",
        "The system's libstdc++ may be older than the compiler. Use an older host-gcc.",
    )


def _compile_kernel(plan: SourcePlan, folder: Path) -> Argv:
    """Returns what to link."""
    layout, capabilities = plan.layout, plan.target.capabilities
    numbers = [capability.replace(".", "") for capability in capabilities]
    nvcc: Argv = [
        layout.folder("cuda") / "bin/nvcc",
        f"--compiler-bindir={layout.program('nvcc-gcc')}",
        *(f"-gencode=arch=compute_{number},code=sm_{number}" for number in numbers),
    ]
    # nvcc hands paths to a shell, and the package can be installed under any path.
    shutil.copyfile(PROBE, folder / PROBE.name)
    _output(
        plan,
        folder,
        [*nvcc, "-std=c++11", "-x", "cu", "-c", PROBE.name, "-o", "kernel.o"],
        f"Compiling a kernel for {', '.join(capabilities)} with nvcc",
        "This CUDA, GCC and capability do not go together. Change cuda or nvcc-gcc with --set.",
    )
    return ["kernel.o", layout.library_folders[0] / "libcudart_static.a"]


def copy_headers(plan: SourcePlan, folder: Path) -> list[str]:
    """Returns which of `python` and `numpy` there are, each now a folder in `folder`.

    TensorFlow copies them too, so nothing that lies beside the originals can be included.
    """
    argv: Argv = [plan.layout.program("python"), "-c", _WHERE]
    said = run(argv, env=plan.environment, cwd=folder, timeout=TIME_LIMIT_SECONDS).output
    found = []
    for name, _, path in (line.partition("=") for line in said.splitlines()):
        if name in ("python", "numpy") and Path(path).is_dir():
            shutil.copytree(path, folder / name, ignore_dangling_symlinks=True)
            found.append(name)
    return found


def confirm_headers(plan: SourcePlan) -> None:
    layout = plan.layout
    with scratch(layout.work / "compiler-check") as folder:
        includes = [f"-I{name}" for name in copy_headers(plan, folder)]
        argv: Argv = [layout.program("host-gcc"), "-std=c++11", "-fsyntax-only", *includes]
        log = layout.work / "logs/compiler-check.log"
        result = run(
            [*argv, EXTENSION],
            env=plan.environment,
            cwd=folder,
            log=log,
            timeout=TIME_LIMIT_SECONDS,
        )
    if not result.ok:
        raise BadInput(
            f"{plan.target.tools['host-gcc']} cannot compile an extension for"
            f" {layout.program('python')}:\n{result.tail(8)}",
            f"{PINNED_PYTHON} Or install your Python's headers (python3-dev, python3-devel) and use"
            " the GCC that made it, with --set host-gcc=.",
            can_force=True,
        )
