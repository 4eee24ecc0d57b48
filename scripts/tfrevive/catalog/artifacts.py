"""What `--artifact` can name, and the Bazel labels that each name stands for."""

import re

from tfrevive.catalog.model import Release
from tfrevive.core.errors import BadInput, suggest

PACKAGE_TARGET = "//tensorflow/tools/pip_package:build_pip_package"
# These two have packaging steps of their own. Any other artifact is a folder of Bazel's outputs.
ARTIFACTS = {
    "wheel": PACKAGE_TARGET,
    "libtensorflow": "//tensorflow/tools/lib_package:libtensorflow",
}
_LABEL = re.compile(r"(?a)(@[\w.-]+)?//[\w./+@-]*(:[\w./+@=,~-]+)?(?<!//)")
_PATTERN = re.compile(r".*(\.\.\.|:all|:all-targets|:\*)")


def is_label(text: str) -> bool:
    return bool(_LABEL.fullmatch(text)) and not _PATTERN.fullmatch(text)


def labels_of(artifact: str, release: Release) -> tuple[str, ...]:
    known = {**release.artifacts, **{name: (label,) for name, label in ARTIFACTS.items()}}
    if artifact in known:
        return known[artifact]
    if is_label(artifact):
        return (artifact,)
    example = "one whole Bazel label, such as //tensorflow/lite/c:tensorflowlite_c"
    if _PATTERN.fullmatch(artifact):
        raise BadInput(f"--artifact '{artifact}' is a pattern of many labels.", f"Give {example}")
    raise BadInput(f"--artifact is '{artifact}'.", f"{suggest(artifact, known)} Or give {example}")
