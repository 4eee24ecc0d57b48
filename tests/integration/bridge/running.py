"""Runs user_programs.py in an installed environment, on a machine that has no CUDA toolkit."""

import json
from pathlib import Path

from tests.integration.using import activated, on
from tests.support.needs import program

# TensorFlow would find a toolkit in /usr/local by itself.
_EMPTY_TOOLKITS = 'for d in /usr/local/cuda*/; do test ! -d "$d" || mount -t tmpfs none "$d"; done'


def outcomes_of(into, machine, names, *variables):
    hiding = [program("unshare"), "--map-root-user", "--mount", "sh", "-ec"]
    prefix = [*hiding, f'{_EMPTY_TOOLKITS}; exec "$@"', "sh", *on(machine, *variables)]
    script = Path(__file__).with_name("user_programs.py")
    done = activated(into, "python", script, *names, prefix=prefix)
    return list(json.loads(done.stdout).values())
