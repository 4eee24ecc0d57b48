"""Runs the tree's own ./configure unattended, and reads back what it wrote."""

import re
import shlex
from itertools import pairwise
from pathlib import Path

from tfrevive.bazel.launch import bazel_environment
from tfrevive.bazel.tree_manifest import edited_files, generating
from tfrevive.core.console import say, step
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import fingerprint, sha256_of, write_atomically
from tfrevive.core.ownership import set_aside
from tfrevive.core.process import run, shortened
from tfrevive.plan.backends import BACKENDS
from tfrevive.plan.source_plan import SourcePlan

TIME_LIMIT_SECONDS = 300
# With its input closed, some questions are asked again without end.
MOST_LINES = 2000
# How every release marks the default in a question. An answered question prints nothing.
_QUESTION = re.compile(r"[^\n:]*(?:\[y/N\]|\[Y/n\]|Default is:? |Leave empty to )[^\n]*")
_DEVICE_CONFIGS = {"cuda", "cuda_clang", "download_clang", "rocm", "sycl", "tensorrt"}


def ensure_configured(plan: SourcePlan, time_limit: float = TIME_LIMIT_SECONDS) -> None:
    layout = plan.layout
    written, stamp = layout.tree / plan.target.release.configure_rc, layout.work / "configured"

    def state() -> bytes:
        return fingerprint(plan.configure_env, sha256_of(written)).encode()

    if stamp.exists() and written.exists() and stamp.read_bytes() == state():
        return
    stamp.unlink(missing_ok=True)
    _remove_earlier(plan, written)
    with step("Running ./configure"), generating(layout.tree), bazel_environment(plan) as variables:
        result = run(
            ["/bin/bash", "./configure"],
            env={**variables, **plan.configure_env},
            cwd=layout.tree,
            log=layout.work / "logs/configure.log",
            timeout=time_limit,
            most_lines=MOST_LINES,
        ).check(
            "./configure", "Its last lines name the answer that it refused. Change it with --set."
        )
        if written.exists():
            problems = differences(plan, written.read_text("utf-8", "replace"))
        else:
            problems = [f"it wrote no {written.name}"]
        questions = [
            f"it asked: {text.strip()}"
            for text in _QUESTION.findall(shortened(result.output))
            if not any(words in text for words in plan.target.release.defaults)
        ]
        if problems or (questions and not plan.force):
            raise ReviveError(
                "./configure exited with status 0, but:\n"
                + "\n".join(f"  {problem}" for problem in problems + questions)
                + f"\nThe full log is {result.log}",
                "Change a refused value with --set. Answer a question in the release's"
                " `configure` table in a --toolchains file. Otherwise it would take its default.",
                can_force=not problems,
            )
        for question in questions:
            say(f"    warning: {question}")
        write_atomically(stamp, state())


def differences(plan: SourcePlan, text: str) -> list[str]:
    """How the rc file that ./configure wrote departs from the plan."""
    lines = (line for line in text.splitlines() if line.startswith("build "))
    words = [word for line in lines for word in shlex.split(line)[1:]]
    variables = dict(
        value.split("=", 1)
        for flag, value in pairwise(words)
        if flag == "--action_env" and "=" in value
    )
    configs = {word.removeprefix("--config=") for word in words if word.startswith("--config=")}
    problems = [
        f"it recorded {name} as {variables.get(name, 'nothing')}, not {value}"
        for name, value in plan.recorded.items()
        if variables.get(name) != value
    ]
    unwanted = (configs & _DEVICE_CONFIGS) - {plan.target.backend}
    problems += [f"it turned on --config={name}" for name in sorted(unwanted)]
    wanted = BACKENDS[plan.target.backend].configs if plan.target.release.records_answers else ()
    problems += [f"it did not turn on --config={name}" for name in wanted if name not in configs]
    if not plan.target.xla and ("xla" in configs or "--define=with_xla_support=true" in words):
        problems.append("it turned on XLA")
    return problems


def _remove_earlier(plan: SourcePlan, written: Path) -> None:
    """An old file must not pass for the result of a run that wrote none."""
    layout = plan.layout
    if written.exists() and plan.target.release.configure_rc in edited_files(layout.tree):
        kept = set_aside(written, ".bazelrc", like=layout.work / "logs/previous.tf_configure")
        say(f"    Your {written.name} is now {kept}; your own lines go in {layout.user_rc.name}")
    written.unlink(missing_ok=True)
