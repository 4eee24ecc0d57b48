"""Python's C headers, as a build sees them, and the proof that the host GCC can use them."""

import shutil
from pathlib import Path

from tfrevive.core.errors import BadInput
from tfrevive.core.process import Argv, run
from tfrevive.core.scratch import scratch
from tfrevive.plan.plan import Plan
from tfrevive.plan.python_rules import PINNED_PYTHON

EXTENSION = Path(__file__).with_name("extension.cc")
TIME_LIMIT_SECONDS = 120
_WHERE = (
    "import sysconfig; print('python=' + sysconfig.get_path('include'))\n"
    "import numpy; print('numpy=' + numpy.get_include())"
)


def copy_headers(plan: Plan, folder: Path) -> list[str]:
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


def confirm_headers(plan: Plan) -> None:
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
            " the GCC that made it, with --set host-gcc=. --force goes on regardless.",
        )
