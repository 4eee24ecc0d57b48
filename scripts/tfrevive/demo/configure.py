"""Ask how to build, and write .tf_configure.bazelrc.

The bad habits are deliberate, because TensorFlow's script has them: end of input means the
default, a bad capability is replaced without failing, and a missing Bazel is exit status 0.
"""

import os
import re
import shutil
import site
import sys
from pathlib import Path
from typing import List

ROOT = Path(__file__).resolve().parent
DEFAULT_CAPABILITIES = "5.2,7.0"


def prompt(question: str) -> str:
    try:
        return input(question).strip()
    except EOFError:
        return ""


def ask(variable: str, distribution: str, default: str) -> str:
    return (
        os.environ.get(variable) or prompt(f"{distribution}? [Default is {default}]: ") or default
    )


def confirm(variable: str, distribution: str) -> bool:
    answer = os.environ.get(variable) or prompt(f"{distribution}? [y/N]: ")
    return answer.lower() in ("1", "y", "yes")


def action_env(variable: str, value: str) -> str:
    return f'build --action_env {variable}="{value}"'


def python_lines() -> List[str]:
    python = ask("PYTHON_BIN_PATH", "Which Python", sys.executable)
    library = site.getsitepackages()[0]
    if os.environ.get("USE_DEFAULT_PYTHON_LIB_PATH") != "1":
        library = ask("PYTHON_LIB_PATH", "Which library folder", library)
    (ROOT / "tools" / "python_bin_path.sh").write_text(f'export PYTHON_BIN_PATH="{python}"\n')
    return [action_env("PYTHON_BIN_PATH", python), action_env("PYTHON_LIB_PATH", library)]


def cuda_lines() -> List[str]:
    bases = ask("TF_CUDA_PATHS", "Where is CUDA", "/usr/local/cuda")
    toolkits = [base for base in bases.split(",") if Path(base, "bin", "nvcc").exists()]
    if not toolkits:
        sys.exit(f"No bin/nvcc under {bases}")
    capabilities = ask("TF_CUDA_COMPUTE_CAPABILITIES", "Which cards", DEFAULT_CAPABILITIES)
    if not re.fullmatch(r"[3-9]\.\d(,[3-9]\.\d)*", capabilities):
        print(f"Cannot use {capabilities}; taking {DEFAULT_CAPABILITIES}.")
        capabilities = DEFAULT_CAPABILITIES
    gcc = ask("GCC_HOST_COMPILER_PATH", "Which GCC", shutil.which("gcc") or "gcc")
    versions = [name for name in ("TF_CUDA_VERSION", "TF_CUDNN_VERSION") if name in os.environ]
    return [
        *(action_env(name, os.environ[name]) for name in versions),
        action_env("TF_CUDA_PATHS", bases),
        action_env("CUDA_TOOLKIT_PATH", toolkits[0]),
        action_env("TF_CUDA_COMPUTE_CAPABILITIES", capabilities),
        action_env("GCC_HOST_COMPILER_PATH", os.path.realpath(gcc)),
        "build --config=cuda",
    ]


def main() -> None:
    if not shutil.which("bazel"):
        print("There is no bazel on PATH.")
        return
    lines = python_lines()
    if os.environ.get("TF_ENABLE_XLA", "1") == "1":
        lines.append("build --config=xla")
    if confirm("TF_NEED_CUDA", "Build with CUDA"):
        lines += cuda_lines()
    for flag in ask("CC_OPT_FLAGS", "Which flags for --config=opt", "-march=native").split():
        lines.append(f"build:opt --copt={flag}")
    lines.append("build:opt --host_copt=-march=native")
    (ROOT / ".tf_configure.bazelrc").write_text("\n".join(lines) + "\n")
    print("Configuration finished")


if __name__ == "__main__":
    main()
