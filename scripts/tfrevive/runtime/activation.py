"""The ways into an installed environment: its `python` script, `activate` and a Jupyter kernel.

`python` is a script because the loader reads LD_LIBRARY_PATH, and Python reads PYTHONHOME, before
any line of Python can run.
"""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

import platformdirs

from tfrevive.core.files import fingerprint, json_bytes, write_atomically
from tfrevive.core.ownership import remove_ours, replace_file
from tfrevive.runtime.constraints import CONSTRAINTS, constraints_address
from tfrevive.runtime.driver import SCRIPTS
from tfrevive.runtime.environment import Environment
from tfrevive.runtime.start_up import add_at_start_up, write_own
from tfrevive.runtime.virtualenv import INTERPRETER

_GUARD_START = "# tf-revive: this stops an environment that has been moved or copied.\n"
_GUARD_END = "# tf-revive: it is in its place.\n"
_GUARDS = {
    "activate": """\
_tf_revive_file=${{BASH_SOURCE-}}
[ -z "${{ZSH_VERSION-}}" ] || eval '_tf_revive_file=${{(%):-%x}}'
# Other shells do not say which file they are reading, but they keep it open.
[ -n "$_tf_revive_file" ] || _tf_revive_file=$(
    exec 2>/dev/null
    for fd in /proc/$$/fd/*; do readlink "$fd" || :; done | sed -n '\\|/activate$|h; $g; $p' || :
)
case $_tf_revive_file in */activate) ;; activate) _tf_revive_file=./activate ;; *)
    _tf_revive_file={script}
esac
if ! [ "$_tf_revive_file" -ef {script} ]; then
    _tf_revive_file=$(cd -- "${{_tf_revive_file%/*}}/{up}" >/dev/null 2>&1 && pwd) || :
    printf {moved} {into} "$_tf_revive_file" >&2
    # A script that goes on regardless must not get the system's Python.
    PATH=$_tf_revive_file/venv/bin:$PATH
    unset _tf_revive_file
    return 1
fi
unset _tf_revive_file
""",
    "activate.fish": """\
if not sh (dirname (status --current-filename))/python -c ''
    set -gx PATH (realpath (dirname (status --current-filename))) $PATH
    exit 1
end
""",
    "activate.csh": """\
if (! -e {script}) then
    printf {moved} {into} "that it is in now" >/dev/stderr
    exit 1
endif
""",
}
_ACTIVATE = """\
# Made by tf-revive. In sh, bash or zsh, use it with:  . {script}
{guard}
if [ "$(command -v deactivate)" = deactivate ]; then deactivate; fi

_tf_revive_programs={programs}
_tf_revive_libraries={libraries}
_tf_revive_constraints={constraints}
_tf_revive_python_home=${{PYTHONHOME-}}
[ -z "${{{own}-}}" ] || _tf_revive_libraries=

# Sets _tf_revive_rest to the list $1 less the entries $2, so that later additions stay.
# $3 is what stands between two entries.
_tf_revive_without() {{
    _tf_revive_rest=$3$1$3
    case $_tf_revive_rest in *"$3$2$3"*)
        _tf_revive_rest=${{_tf_revive_rest%%"$3$2$3"*}}$3${{_tf_revive_rest#*"$3$2$3"}}
    esac
    _tf_revive_rest=${{_tf_revive_rest#"$3"}}
    _tf_revive_rest=${{_tf_revive_rest%"$3"}}
}}

deactivate() {{
    _tf_revive_without "$PATH" "$_tf_revive_programs" :
    PATH=$_tf_revive_rest
    _tf_revive_without "${{UV_CONSTRAINT-}}" "$_tf_revive_constraints" " "
    UV_CONSTRAINT=$_tf_revive_rest
    [ -n "$UV_CONSTRAINT" ] || unset UV_CONSTRAINT
    if [ -n "$_tf_revive_libraries" ]; then
        _tf_revive_without "${{LD_LIBRARY_PATH-}}" "$_tf_revive_libraries" :
        LD_LIBRARY_PATH=$_tf_revive_rest
        [ -n "$LD_LIBRARY_PATH" ] || unset LD_LIBRARY_PATH
    fi
    [ -z "$_tf_revive_python_home" ] || export PYTHONHOME="$_tf_revive_python_home"
    unset VIRTUAL_ENV _tf_revive_programs _tf_revive_libraries _tf_revive_constraints
    unset _tf_revive_python_home _tf_revive_rest
    unset -f deactivate _tf_revive_without
}}

unset PYTHONHOME
VIRTUAL_ENV=${{_tf_revive_programs%/bin}}
PATH=$_tf_revive_programs:$PATH
UV_CONSTRAINT=$_tf_revive_constraints${{UV_CONSTRAINT:+ $UV_CONSTRAINT}}
export VIRTUAL_ENV PATH UV_CONSTRAINT
if [ -n "$_tf_revive_libraries" ]; then
    LD_LIBRARY_PATH=$_tf_revive_libraries${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}
    export LD_LIBRARY_PATH
fi
# Lines of your own can go below.
"""
# The end of our part, in this release and in the earlier ones.
_END = re.compile(
    rb"^export VIRTUAL_ENV PATH.*\n(if .*\n.*\n.*LD_LIBRARY_PATH\nfi\n|.*LD_LIBRARY_PATH.*\n)?"
    rb"(export LD_LIBRARY_PATH\n)?(# Lines of your own.*\n)?",
    re.MULTILINE,
)

# With this variable set, the user's LD_LIBRARY_PATH is left as it is.
OWN_LIBRARIES = "TF_REVIVE_OWN_LIBRARIES"
# It needs the folder that the environment was made in, and then the one that it is in.
MOVED = shlex.quote(
    "error: This environment was made in %s, and has been moved or copied.\\n"
    "To mend it, repeat the command that installed it, with the folder %s\\n"
)
_START_UP = "tf_revive_start_up"
_PYTHON = """\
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


def write_activate(environment: Environment, library_path: str) -> Path:
    """Lines that the user has added at the end stay. A copy is kept of a file with other edits."""
    into = environment.folder
    values = {
        "script": (script := into / "activate"),
        "programs": environment.venv / "bin",
        "libraries": library_path,
        "constraints": constraints_address(into),
    }
    quoted = {key: shlex.quote(str(value)) for key, value in values.items()}
    text = os.fsencode(_ACTIVATE.format(**quoted, guard=_guard(script, into), own=OWN_LIBRARIES))
    earlier = script.read_bytes() if script.is_file() else b""
    if text not in earlier:
        end = _END.search(earlier)
        replace_file(script, text + (earlier[end.end() :] if end else b""))
    return script


def guard_venvs_own_scripts(venv: Path, into: Path) -> None:
    """Editors use these. After a move, each would leave the system's Python on the PATH."""
    earlier = re.compile(f"{re.escape(_GUARD_START)}.*?{re.escape(_GUARD_END)}".encode(), re.DOTALL)
    files = (venv / "bin" / name for name in _GUARDS)
    for file in (file for file in files if file.is_file() and not file.is_symlink()):
        guard = os.fsencode(_guard(into / "venv/bin" / file.name, into))
        write_atomically(file, guard + earlier.sub(b"", file.read_bytes()))


def _guard(script: Path, into: Path) -> str:
    paths = {"script": shlex.quote(str(script)), "into": shlex.quote(str(into))}
    up = os.path.relpath(into, script.parent)
    return _GUARD_START + _GUARDS[script.name].format(**paths, up=up, moved=MOVED) + _GUARD_END


def kernel_folder(into: Path) -> Path:
    data = os.environ.get("JUPYTER_DATA_DIR") or platformdirs.user_data_dir("jupyter")
    label = re.sub(r"[^a-z0-9._-]", "-", into.name.lower())
    return Path(data, "kernels", f"tf-revive-{label}-{fingerprint(into)[:4]}")


def register_kernel(environment: Environment) -> Path:
    folder = kernel_folder(environment.folder)
    folder.mkdir(parents=True, exist_ok=True)
    kernel = {
        "argv": [str(environment.python), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"TensorFlow ({environment.folder.name})",
        "language": "python",
    }
    replace_file(folder / "kernel.json", json_bytes(kernel))
    return folder


def forget_kernel(into: Path) -> None:
    """For an environment that is no longer there."""
    remove_ours((folder := kernel_folder(into)) / "kernel.json")
    with suppress(OSError):
        folder.rmdir()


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
    write_own(venv, environment.python, os.fsencode(_PYTHON.format(**quoted, **fixed)), 0o755)
    packages, module = environment.package_folders[0], SCRIPTS / f"{_START_UP}.py"
    write_own(venv, packages / module.name, module.read_bytes())
    add_at_start_up(packages / "tf-revive-start-up.pth", f"import {_START_UP}")
