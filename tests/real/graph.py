"""The actions that Bazel would run for a plan, from its own analysis."""

import json
import subprocess
from dataclasses import dataclass
from functools import cache

from tfrevive.bazel.launch import ready_bazel
from tfrevive.plan.bazel_flags import SHORT_RUN


@dataclass(frozen=True)
class Action:
    kind: str
    label: str
    arguments: list[str]

    @property
    def source(self):
        return self.arguments[self.arguments.index("-c") + 1]

    @property
    def machine_flags(self):
        return tuple(word for word in self.arguments if word.startswith("-m"))


def actions_of(plan, labels, prefix):
    query = f'mnemonic("CppCompile|CppLink|Genrule", deps({" + ".join(labels)}))'
    rest = ["--output=jsonproto", "--noinclude_artifacts", "--include_param_files", query]
    argv = [*prefix, *plan.bazel_command("aquery", *rest, startup=[SHORT_RUN])]
    result = subprocess.run(argv, env=ready_bazel(plan), cwd=plan.layout.tree, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()[-5000:]
    graph = json.loads(result.stdout)
    names = {target["id"]: target["label"] for target in graph["targets"]}
    return [
        Action(action["mnemonic"], names[action["targetId"]], action["arguments"])
        for action in graph["actions"]
    ]


@cache
def switched_on(gcc, flags):
    """What the compiler itself says that these flags allow, such as -msse3 and -mpopcnt."""
    listing = subprocess.check_output([gcc, *flags, "-Q", "--help=target"], text=True)
    return frozenset(line.split()[0] for line in listing.splitlines() if line.endswith("[enabled]"))
