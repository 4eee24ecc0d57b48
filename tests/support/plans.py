import hashlib

from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.locks import Pin
from tfrevive.core.folders import Cache
from tfrevive.machine.profile import Profile
from tfrevive.plan.resolve import resolve_target
from tfrevive.plan.retarget_plan import make_retarget_plan
from tfrevive.plan.source_plan import make_source_plan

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
_SHIPPED = load_catalog()
BY_BAZEL = [name for name, keys in _SHIPPED.targets.items() if "bazel" in keys]


def plan_for(name="cc30", *overrides, machine=MACHINE, toolchains=None, cache=None, **options):
    catalog = load_catalog(toolchains) if toolchains else _SHIPPED
    target = resolve_target(catalog, name, overrides)
    make = make_retarget_plan if target.retargets else make_source_plan
    return make(catalog, target, machine, cache or Cache.default(), **options)


def errors(plan):
    return {finding.id: finding for finding in plan.findings if finding.severity == "error"}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def pin_for(name, data, base_url, **more):
    url = f"{base_url}/{name}"
    return Pin(file=name, sha256=sha256(data), checksum_from="computed", url=url, **more)
