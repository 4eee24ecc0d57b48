"""The two ways into an installed environment: a shell script, and a Jupyter kernel."""

import os
import re
import shlex
from pathlib import Path

import platformdirs

from tfrevive.core.files import fingerprint, json_bytes
from tfrevive.core.ownership import is_ours, replace_file
from tfrevive.runtime.environment import Environment

_SCRIPT = """\
# Made by tf-revive. In sh, bash or zsh, use it with:  . {script}
if [ "$(command -v deactivate)" = deactivate ]; then deactivate; fi

_tf_revive_path=$PATH
_tf_revive_libraries=${{LD_LIBRARY_PATH-}}
deactivate() {{
    PATH=$_tf_revive_path
    LD_LIBRARY_PATH=$_tf_revive_libraries
    [ -n "$LD_LIBRARY_PATH" ] || unset LD_LIBRARY_PATH
    unset VIRTUAL_ENV _tf_revive_path _tf_revive_libraries
    unset -f deactivate
}}

VIRTUAL_ENV={venv}
PATH=$VIRTUAL_ENV/bin:$PATH
export VIRTUAL_ENV PATH
"""
_LIBRARIES = """\
LD_LIBRARY_PATH={folders}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}
export LD_LIBRARY_PATH
"""


def write_activate(environment: Environment, library_path: str) -> Path:
    script = environment.folder / "activate"
    text = _SCRIPT.format(script=shlex.quote(str(script)), venv=shlex.quote(str(environment.venv)))
    if library_path:
        text += _LIBRARIES.format(folders=shlex.quote(library_path))
    # Lines that the user has added stay where they are.
    if is_ours(script) or not script.is_file() or os.fsencode(text) not in script.read_bytes():
        replace_file(script, os.fsencode(text))
    return script


def register_kernel(environment: Environment, library_path: str) -> Path:
    """Jupyter starts kernels without a shell, so the library path goes in the kernel's file."""
    data = os.environ.get("JUPYTER_DATA_DIR") or platformdirs.user_data_dir("jupyter")
    label = re.sub(r"[^a-z0-9._-]", "-", environment.folder.name.lower())
    folder = Path(data, "kernels", f"tf-revive-{label}-{fingerprint(environment.folder)[:4]}")
    folder.mkdir(parents=True, exist_ok=True)
    launch = [str(environment.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    kernel = {
        "argv": launch,
        "display_name": f"TensorFlow ({environment.folder.name})",
        "language": "python",
        "env": {"LD_LIBRARY_PATH": library_path} if library_path else {},
    }
    replace_file(folder / "kernel.json", json_bytes(kernel))
    return folder
