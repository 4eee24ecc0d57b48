"""The two ways in which a target is made, and the keys that each has."""

from collections.abc import Mapping

from tfrevive.catalog.model import REPLACE, SETTABLE_KEYS, TOOL_KEYS, Setting

# TOOL_KEYS for a target that retargets an official wheel, in the order in which they are chosen.
# Its CUDA, cuDNN and GCC only serve to check and to install the result.
RETARGET_TOOL_KEYS = {
    "tensorflow": "tensorflow-wheel",
    "ptx-compiler": "ptx-compiler",
    "python": "python",
    "cuda": "cuda-runtime",
    "cudnn": "cudnn",
    "host-gcc": "gcc",
}
# By the method that makes a target: the keys that name its tools, and all the keys that it has.
METHOD_TOOLS = {"bazel": TOOL_KEYS, "retarget": RETARGET_TOOL_KEYS}
METHOD_KEYS = {
    "bazel": tuple(key for key in SETTABLE_KEYS if key != "ptx-compiler"),
    "retarget": (*RETARGET_TOOL_KEYS, "capabilities"),
}


def method_of(settings: Mapping[str, Setting]) -> str:
    return settings["method"].text if "method" in settings else "bazel"


def is_for(method: str, key: str) -> bool:
    """Whether a target of that method can have the key."""
    if key == "system" or f"{key}.".startswith(REPLACE):
        return method == "bazel"
    return key not in SETTABLE_KEYS or key in METHOD_KEYS[method]
