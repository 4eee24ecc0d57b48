"""Reasons why a target's tools cannot work together, whichever machine runs them."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tfrevive.catalog.model import FOLDER_MARKS, Catalog, Limit, Own, Target, Tool
from tfrevive.core.errors import Finding
from tfrevive.machine.cards import LOWEST_CAPABILITY, is_usable
from tfrevive.plan.own_tools import library_abi

XLA_MINIMUM = Version("3.5")


def check_tools(catalog: Catalog, target: Target, tools: Path, xcode: str | None) -> list[Finding]:
    """`tools` is where tools are installed, and `xcode` is the builder's."""
    if target.capabilities and not is_usable(target.capabilities[0]):
        cause = (
            f"Capability {target.capabilities[0]} is Fermi or older. Every TensorFlow's kernels,"
            f" and cuDNN, need at least {LOWEST_CAPABILITY}."
        )
        cure = "No build can use that card. Use the CPU: --target=cpu-noavx, or an official wheel."
        return [Finding("fermi", "error", cause, cure)]
    its_xcode = xcode if target.system == "Darwin" else None
    # Where there is no Bazel, GCC compiles none of TensorFlow.
    judged = {
        k: tool for k, tool in target.tools.items() if k != "host-gcc" or target.takes("bazel")
    }
    return [
        *_systems(target, xcode),
        *check_versions(catalog, judged, target.capabilities, its_xcode),
        *_compilers(target),
        *check_abi(target, tools),
        *_cudnn(target),
        *_features(target),
    ]


def check_abi(target: Target, tools: Path) -> Iterator[Finding]:
    host = target.tools["host-gcc"]
    for key in ("nvcc-gcc", "computecpp"):
        if not (tool := target.tools.get(key)):
            continue
        abi = tool.cxx11_abi
        if key == "computecpp" and (library := tool.folder(tools) / FOLDER_MARKS[key]).exists():
            abi = library_abi(library)
        if None not in (abi, host.cxx11_abi) and abi != host.cxx11_abi:
            new, old = (tool, host) if abi else (host, tool)
            cause = (
                f"{new} has the std::string of GCC 5 and later, and {old} has the older one."
                " The link would fail, at the very end."
            )
            cure = f"Use a host-gcc with the {'new' if abi else 'old'} ABI, or another {key}."
            yield Finding("cxx-abi", "error", cause, cure)


def _systems(target: Target, xcode: str | None) -> Iterator[Finding]:
    for key, tool in target.tools.items():
        if target.system == "Darwin" and tool.kind == "gcc" and not tool.apple:
            cause = f"{key} is {tool}. On macOS, nvcc refuses every compiler but Apple's clang."
            yield Finding("macos-compiler", "error", cause)
        elif tool.system not in (None, target.system):
            cause = f"{tool} is for {tool.system}, and {target.name} for {target.system}."
            yield Finding("tool-system", "error", cause)
    if target.system == "Darwin" and not xcode:
        cure = "Install Xcode's command-line tools, and choose them with xcode-select."
        yield Finding("no-xcode", "error", "No Xcode was found.", cure)


def _compilers(target: Target) -> Iterator[Finding]:
    host = target.tools["host-gcc"].number
    nvcc = target.tools["nvcc-gcc"].number if "nvcc-gcc" in target.tools else None
    if host and nvcc and host < nvcc:
        cause = (
            f"The host GCC ({host}) does the linking, so it cannot be older than nvcc's ({nvcc})."
        )
        yield Finding("compiler-order", "error", cause)
    if host and host.major < 11 and target.march.startswith("x86-64-v"):
        cause = f"GCC {host} does not know -march={target.march}; those names came with GCC 11."
        cure = "Use --set march=nehalem for v2, haswell for v3, or skylake-avx512 for v4."
        yield Finding("march-name", "error", cause, cure)
    if target.march == "native":
        cause = "With march=native the wheel may run only on CPUs like this one."
        yield Finding("march-native", "warning", cause, "Name the oldest CPU that will run it.")


def _cudnn(target: Target) -> Iterator[Finding]:
    cuda = target.tools.get("cuda")
    if not cuda or "cudnn" in target.tools or not target.release.needs_cudnn:
        return
    # People copy cuDNN into their own toolkit, where ./configure finds it.
    if isinstance(cuda.source, Own) and (cuda.source.path / FOLDER_MARKS["cudnn"]).exists():
        return
    cause = f"{target.tools['tensorflow']} cannot be built for CUDA without cuDNN."
    yield Finding("no-cudnn", "error", cause, "Set cudnn to a version, or to the path of your own.")


def _features(target: Target) -> Iterator[Finding]:
    if target.xla and target.capabilities and Version(target.capabilities[0]) < XLA_MINIMUM:
        cause = f"XLA needs capability {XLA_MINIMUM}, and can abort on {target.capabilities[0]}."
        yield Finding("xla-capability", "error", cause, "Use --set xla=false.")


def check_versions(
    catalog: Catalog, tools: Mapping[str, Tool], cards: Sequence[str] = (), xcode: str | None = None
) -> Iterator[Finding]:
    """A rule about a tool that is not among `tools` is passed over."""
    numbers = {key: [tool.number] for key, tool in tools.items() if tool.number}
    others = {"numpy": tools["python"].numpy if "python" in tools else None, "xcode": xcode}
    numbers |= {key: [Version(text)] for key, text in others.items() if text}
    numbers["capabilities"] = [Version(capability) for capability in cards]
    for limit in catalog.limits:
        if _holds(limit.when, numbers):
            key = next(iter(limit.when))
            yield from _breaches(key, f"{key} {numbers[key][0]}", limit, numbers)
    for tool in tools.values():
        yield from _breaches(tool.kind, str(tool), Limit(when={}, needs=tool.accepts), numbers)


def _holds(ranges: Mapping[str, SpecifierSet], numbers: Mapping[str, list[Version]]) -> bool:
    return all(any(n in allowed for n in numbers.get(key, ())) for key, allowed in ranges.items())


def _breaches(
    kind: str, subject: str, limit: Limit, numbers: Mapping[str, list[Version]]
) -> Iterator[Finding]:
    for key, allowed in limit.needs.items():
        for number in numbers.get(key, ()):
            if number not in allowed:
                cause = f"{subject} works with {key} {allowed}, not {number}. {limit.because}"
                cure = f"Change {kind} or {key}."
                if key == "xcode":
                    cure = "Install such an Xcode, and choose it with xcode-select."
                elif key == "numpy":
                    cure = f"Use a pinned Python, or run in yours: pip install 'numpy{allowed}'"
                yield Finding(f"{kind}-accepts-{key}", limit.severity, cause.strip(), cure)
