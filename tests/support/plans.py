import hashlib
from dataclasses import replace

from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.locks import Pin
from tfrevive.core.folders import Cache
from tfrevive.machine.described import Machine
from tfrevive.machine.profile import Profile
from tfrevive.plan.bazel_flags import BuildOptions
from tfrevive.plan.resolve import resolve_target
from tfrevive.plan.retarget_plan import make_retarget_plan
from tfrevive.plan.source_plan import make_source_plan
from tfrevive.routes.kinds import stored_route
from tfrevive.routes.model import Context
from tfrevive.routes.rank import Request, rank
from tfrevive.workflows import options

MACHINE = Profile(
    system="Linux",
    architecture="x86_64",
    glibc="2.31",
    glibcxx="3.4.30",
    cpu_flags=frozenset({"ssse3", "sse4_1", "avx", "avx2"}),
    cores=4,
    memory_mb=16000,
)


# Read once, since reading it takes longer than making a plan.
CATALOG = load_catalog()
BY_BAZEL = [name for name, keys in CATALOG.targets.items() if "bazel" in keys]


def plan_for(
    name="cc30", *overrides, machine=MACHINE, toolchains=None, cache=None, run_profile=None, **flags
):
    catalog = load_catalog(toolchains) if toolchains else CATALOG
    target = resolve_target(catalog, name, overrides)
    make = make_source_plan if "bazel" in target.tools else make_retarget_plan
    return make(
        catalog, target, machine, cache or Cache.default(), run_profile, BuildOptions(**flags)
    )


def context(**changes):
    return replace(Context(catalog=CATALOG, cache=Cache.default(), builder=MACHINE), **changes)


def ranking(machine, host=None, **changes):
    return rank(Request(machine, host=host), context(**changes))


def ready_distribution(name, march):
    return stored_route(context(), Machine("machine", MACHINE), name, [], march).obtain()


def on_the_model_machine(monkeypatch):
    """For tasks that are called in this process. It also spares reading the catalogue again."""
    monkeypatch.setattr(options, "this_machine", lambda: MACHINE)
    monkeypatch.setattr(
        options, "load_catalog", lambda file: load_catalog(file) if file else CATALOG
    )


def errors(plan):
    return {finding.id: finding for finding in plan.findings if finding.severity == "error"}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def pin_for(name, data, base_url, **more):
    url = f"{base_url}/{name}"
    return Pin(file=name, sha256=sha256(data), checksum_from="computed", url=url, **more)
