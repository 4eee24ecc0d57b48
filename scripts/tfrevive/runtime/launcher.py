"""The script that is an installed environment's `python`, so that it needs no `activate`.

The loader reads LD_LIBRARY_PATH, and Python reads PYTHONHOME, before any line of Python can run.
"""

import os
import shlex

from tfrevive.runtime.constraints import CONSTRAINTS, constraints_address
from tfrevive.runtime.driver import SCRIPTS
from tfrevive.runtime.environment import Environment
from tfrevive.runtime.start_up import add_at_start_up, write_own
from tfrevive.runtime.virtualenv import INTERPRETER

# With this variable set, the user's LD_LIBRARY_PATH is left as it is.
OWN_LIBRARIES = "TF_REVIVE_OWN_LIBRARIES"
# It needs the folder that the environment was made in, and then the one that it is in.
MOVED = shlex.quote(
    "error: This environment was made in %s, and has been moved or copied.\\n"
    "To mend it, repeat the command that installed it, with the folder %s\\n"
)
_START_UP = "tf_revive_start_up"
_SCRIPT = """\
#!/bin/sh
# Made by tf-revive. It starts {interpreter}, which is Python itself, with its settings.
_tf_revive_venv={venv}
_tf_revive_libraries={libraries}
_tf_revive_constraints={constraints}

if ! [ "$0" -ef "$_tf_revive_venv/bin/python" ]; then
    printf {moved} {into} "$(CDPATH='' cd -- "${{0%/*}}/../.." && pwd)" >&2
    exit 1
fi

# uv asks Python about itself before it installs. It reads no settings from an environment.
case $* in *get_interpreter_info*)
    # uv asks again only if this file's status has changed.
    chmod u+x "$0" 2>/dev/null
    case "$(tr '\\0' ' ' 2>/dev/null <"/proc/$PPID/cmdline") ${{UV_CONSTRAINT-}}" in
    *"$_tf_revive_constraints"* | *[\\ /=]{file}\\ *) ;;
    *" pip "*"install "* | *" pip "*"sync "*)
        printf '%s\\n' "error: uv does not know which versions would break this TensorFlow." \\
            {cure} >&2
        exit 1
    esac
esac

unset PYTHONHOME
case ${{PATH-}}: in "$_tf_revive_venv/bin:"*) ;; *)
    PATH=$_tf_revive_venv/bin${{PATH:+:$PATH}}
esac
case ${{UV_CONSTRAINT-}} in *"$_tf_revive_constraints"*) ;; *)
    UV_CONSTRAINT=$_tf_revive_constraints${{UV_CONSTRAINT:+ $UV_CONSTRAINT}}
esac
export PATH UV_CONSTRAINT VIRTUAL_ENV="$_tf_revive_venv"
if [ -n "$_tf_revive_libraries" ] && [ -z "${{{own}-}}" ]; then
    case ${{LD_LIBRARY_PATH-}}: in "$_tf_revive_libraries:"*) ;; *)
        export LD_LIBRARY_PATH="$_tf_revive_libraries${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"
    esac
fi
exec "$_tf_revive_venv/bin/{interpreter}" "$@"
"""


def write_python_script(environment: Environment) -> None:
    venv, into = environment.venv, environment.tools.parent
    values = {
        "venv": venv,
        "into": into,
        "libraries": environment.library_path,
        "constraints": constraints_address(into),
        "cure": f"Run this first:  . {shlex.quote(str(into / 'activate'))}",
    }
    quoted = {name: shlex.quote(str(value)) for name, value in values.items()}
    fixed = {"interpreter": INTERPRETER, "own": OWN_LIBRARIES, "file": CONSTRAINTS, "moved": MOVED}
    write_own(venv, environment.python, os.fsencode(_SCRIPT.format(**quoted, **fixed)), 0o755)
    packages, module = environment.package_folders[0], SCRIPTS / f"{_START_UP}.py"
    write_own(venv, packages / module.name, module.read_bytes())
    add_at_start_up(packages / "tf-revive-start-up.pth", f"import {_START_UP}")
