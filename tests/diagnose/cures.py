"""Takes the commands out of a cure, and has the real parser and planner judge them."""

import io
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from functools import cache

from invoke.parser import Parser

import tasks
from tests.support.machines import WITH_AVX
from tfrevive.catalog.load import load_catalog
from tfrevive.cli import install, options, plan
from tfrevive.core.folders import Cache
from tfrevive.diagnose.explain import explain_text
from tfrevive.doctor import choice, routes
from tfrevive.doctor.cures import fitted
from tfrevive.doctor.practice import Practice
from tfrevive.machine import described
from tfrevive.machine.profile import Profile
from tfrevive.plan.resolve import resolve_target
from tfrevive.workflows import doctor as doctor_workflows
from tfrevive.workflows import plan as plan_workflows

CATALOG = load_catalog(None)
MACHINE = Profile(
    system="Linux",
    architecture="x86_64",
    glibc="2.36",
    glibcxx="3.4.30",
    cpu_flags=frozenset(f"{WITH_AVX} avx2 fma bmi1 bmi2 f16c movbe abm".split()),
    cores=4,
    memory_mb=16000,
)
PLANNING = ("build", "plan", "configure", "rehearse", "setup-toolchain", "shell", "test", "fetch")


@cache
def _resolved(name, overrides):
    return resolve_target(CATALOG, name, overrides)


_PLANS = {}


def same_machine(monkeypatch, folder):
    """One machine and one catalogue, so that each target is resolved and planned only once."""
    real_plan = routes.plan_for

    def plan_for(option, patient, practice):
        key = option.target.name, option.target.overrides
        if key not in _PLANS:
            _PLANS[key] = real_plan(option, patient, practice)
        return _PLANS[key]

    monkeypatch.chdir(folder)
    (folder / "DIR").mkdir(exist_ok=True)
    monkeypatch.setattr(routes, "plan_for", plan_for)
    monkeypatch.setattr(
        choice, "resolve_target", lambda _, name, sets=(): _resolved(name, (*sets,))
    )
    monkeypatch.setattr(described, "examine", lambda: (MACHINE, []))
    for module in (install, doctor_workflows, plan_workflows):
        monkeypatch.setattr(module, "this_machine", lambda: MACHINE)
    monkeypatch.setattr(options, "load_catalog", lambda _: CATALOG)


def practice():
    return Practice(catalog=CATALOG, builder=MACHINE, cache=Cache.default(), program="invoke")


def answer(log):
    return fitted(explain_text(log), practice())[0]


def commands_in(cure):
    """A flag that stands alone is one of `build`'s. One without its value only names the flag."""
    spans = re.findall(r"`((?:invoke |--(?!gpus))[^`]*)`", cure)
    whole = (re.sub(r"^--", "invoke build --", span) for span in spans if not span.endswith("="))
    return [span.removeprefix("invoke ") for span in whole]


@cache
def accept(command):
    """Raises unless the task takes these flags, and its plan or its route is accepted."""
    (call,) = Parser(tasks.namespace.to_contexts()).parse_argv(shlex.split(command))
    given = options.Options(**call.as_kwargs, dry=True)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        if re.search(r"--set \w+=(DIR|PATH)", command):
            # The user's own folder stands there, so the rest is all that can be judged.
            accept(re.sub(r" --set \w+=(DIR|PATH)", "", command).replace("--target sycl", ""))
        elif given.target == "macos-cc30":
            # It is planned on the Mac itself, with its owner's tools.
            assert given.resolve().system == "Darwin"
        elif call.name in PLANNING:
            plan.plan(given)
        elif call.name == "install" and (not given.wheel or given.wheel_is_remote):
            install.install(given)
