"""The bridge alone, with no TensorFlow around it, and NVIDIA's libraries for below it."""

import re
from pathlib import Path

from tests.integration.bridge.headers import cuda_10_2
from tests.integration.providing import install
from tests.support.needs import program
from tests.support.plans import CATALOG
from tfrevive.plan.retarget_plan import BRIDGE_SOURCE
from tfrevive.retarget.bridging import build_bridge

PTX_VERSION, DEEP_KERNEL, DEEP_BYTES = 86, "deep", 4096


def declared_in_10_2():
    return set(re.findall(r'extern "C" [^(]*\b(\w+)\(', (cuda_10_2() / "cuda_10_2.h").read_text()))


def translated():
    """The functions that the bridge's own source defines."""
    source = "".join(file.read_text() for file in BRIDGE_SOURCE.glob("*.c"))
    defined = re.findall(
        r"(?m)^(?:int|void|const char) \*?(\w+)\([^;{]*\{|^WITH_\w+\((\w+)", source
    )
    return {plain or by_macro for plain, by_macro in defined}


def bridge_in(folder):
    """As for a TensorFlow that has a stub of every function."""
    (work := folder / "work").mkdir(parents=True)
    stubs = {*declared_in_10_2(), "cublasLtMatmul", "cuptiSubscribe", "ncclAllReduce"}
    built = build_bridge(Path(program("gcc")), stubs, PTX_VERSION, {DEEP_KERNEL: DEEP_BYTES}, work)
    for name, file in built.items():
        file.replace(folder / name)
    return folder


def real_tool(kind, label, cache):
    install(tool := CATALOG.tools[kind][label], cwd=None)
    return tool.folder(cache.tools)
