"""The plan of a source build and, if that is refused, the nearest one that works."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

from tfrevive.catalog.model import TOOL_KEYS, Bundled, Catalog, Conda, Target
from tfrevive.catalog.releases import ARTIFACTS, is_label, labels_of
from tfrevive.core.errors import BadInput, Finding, as_warnings, errors_in
from tfrevive.core.folders import Cache
from tfrevive.core.process import clean_environment
from tfrevive.machine.march import required_flags
from tfrevive.machine.profile import Profile
from tfrevive.plan import bazel_flags
from tfrevive.plan.backends import BACKENDS
from tfrevive.plan.bazel_flags import BuildOptions
from tfrevive.plan.builder_rules import check_builder, check_march
from tfrevive.plan.compatibility import check_tools
from tfrevive.plan.layout import Layout
from tfrevive.plan.plan import Plan, tool_rows
from tfrevive.plan.profile_rules import check_run_profile
from tfrevive.plan.resolve import resolve_target

MOST_DROPPED = 3


@dataclass(frozen=True, kw_only=True)
class SourcePlan(Plan):
    environment: Mapping[str, str]
    """All that the build sees, apart from proxy and certificate settings."""
    configure_env: Mapping[str, str]
    """The answers that ./configure gets on top of that."""
    recorded: Mapping[str, str]
    """The variables that ./configure must write down."""
    flags: Sequence[str]
    """Bazel flags that go into the bazelrc."""
    bazel: Sequence[str]
    """The program and its start-up options."""
    local_flags: Sequence[str]
    user_args: Sequence[str]
    heap_mb: int = bazel_flags.BAZEL_HEAP_MB
    disk_cache: Path | None = None
    offline: bool = False

    @property
    def labels(self) -> tuple[str, ...]:
        return labels_of(self.artifact, self.target.release)

    @property
    def output_mb(self) -> int:
        """The estimate for one copy of Bazel's output. A bare label gets the least known."""
        release = self.target.release
        if is_label(self.artifact) and self.artifact not in ARTIFACTS.values():
            return min([release.build_disk_mb, *release.artifact_disk_mb.values()])
        return release.artifact_disk_mb.get(self.artifact, release.build_disk_mb)

    @property
    def local_args(self) -> list[str]:
        """Command-line flags that do not change the wheel: resources and caches."""
        return [f"--jobs={self.jobs}", *self.local_flags]

    @property
    def bazelrc(self) -> list[str]:
        return [f"build {shlex.quote(flag)}" for flag in self.flags]

    def bazel_command(self, verb: str, *rest: str, startup: Sequence[str] = ()) -> list[str]:
        return [*self.bazel, *startup, verb, *self.local_args, *self.user_args, *rest]

    def bazel_build(self, *extra: str) -> list[str]:
        # The outputs are taken from Bazel's own list, which it leaves out past one label.
        listed = [] if self.artifact in ARTIFACTS else [f"--show_result={len(self.labels)}"]
        return self.bazel_command("build", *extra, *listed, *self.labels)

    def bazel_analysis(self, *startup: str) -> list[str]:
        """Downloads and checks everything, and compiles nothing."""
        rest = ("--nobuild", "--symlink_prefix=/", *self.labels)
        return self.bazel_command("build", *rest, startup=[bazel_flags.SHORT_RUN, *startup])

    def details(self) -> Mapping[str, object]:
        return {
            "labels": self.labels,
            "source_tree": str(self.layout.tree),
            "environment": self.environment,
            "configure_env": self.configure_env,
            "bazelrc": self.bazelrc,
            "command": self.bazel_build(),
        }

    def sections(self) -> Mapping[str, Iterable[str]]:
        target, cards = self.target, ",".join(self.target.capabilities)
        settings = (
            f"{f'capabilities {cards}' if cards else target.backend.upper()},"
            f" -march={target.march}, XLA {'on' if target.xla else 'off'},"
            f" optional features: {', '.join(target.features) or 'none'}"
        )
        return {
            "\n".join([settings, *(f"patched with {patch}" for patch in target.patches)]): (),
            "Tools": tool_rows(target.tools),
            "Environment (nothing else but proxy and certificate settings)": _set(self.environment),
            f"Answers for ./configure, run in {self.layout.tree}": _set(self.configure_env),
            f"Lines for {target.release.user_rc}": self.bazelrc,
            "Command": [" \\\n      ".join(map(shlex.quote, self.bazel_build()))],
        }


def make_source_plan(
    catalog: Catalog,
    target: Target,
    machine: Profile,
    cache: Cache,
    run_profile: Profile | None,
    options: BuildOptions,
) -> SourcePlan:
    """`machine` builds. `run_profile`, if there is one, is the machine that the wheel is for."""
    layout, backend = Layout(target, cache), BACKENDS[target.backend]
    sharing, bazel_args = options.sharing, options.bazel_args
    # An unknown artifact is refused here, not at the first step that needs its labels.
    labels_of(options.artifact, target.release)
    findings = [
        *check_builder(layout, machine),
        *_with_nearest_plan(catalog, layout, machine),
        *check_march(target),
        *bazel_flags.check_sharing(layout, sharing),
        *(check_run_profile(target, run_profile) if run_profile else ()),
    ]
    answers, records = _answers(layout), target.release.records_answers
    python = {"PYTHON_BIN_PATH": answers["PYTHON_BIN_PATH"]}
    heap = bazel_flags.heap_mb(machine, bazel_args)
    # Options of Bazel's own Java process count only before the verb.
    for_java = [word for word in bazel_args if word.startswith(bazel_flags.JVM_FLAG)]
    return SourcePlan(
        layout=layout,
        machine=machine,
        environment={**_environment(layout), **({} if records else answers)},
        configure_env=answers,
        recorded={**python, **backend.recorded(layout)} if records else {},
        flags=_flags(layout, machine),
        bazel=[*bazel_flags.startup(layout, heap), *for_java],
        jobs=options.jobs or bazel_flags.default_jobs(machine, heap),
        local_flags=list(bazel_flags.local_flags(layout, machine, sharing, heap)),
        user_args=tuple(word for word in bazel_args if word not in for_java),
        artifact=options.artifact,
        findings=as_warnings(findings) if options.force else findings,
        force=options.force,
        heap_mb=heap,
        disk_cache=bazel_flags.disk_cache(layout, sharing),
        offline=sharing.offline,
    )


def _with_nearest_plan(catalog: Catalog, layout: Layout, machine: Profile) -> list[Finding]:
    question = (catalog, layout.target, layout.cache.tools, machine.xcode)
    findings = check_tools(*question)
    if not errors_in(findings) or not (nearest := nearest_plan(*question)):
        return findings
    advice = f"The nearest plan that works: {nearest}"
    return [
        replace(f, cure=f"{f.cure} {advice}".strip()) if f.severity == "error" else f
        for f in findings
    ]


def _answers(layout: Layout) -> dict[str, str]:
    target, release = layout.target, layout.target.release
    switches = {name: text for name, text in release.optional.items() if not text.startswith("--")}
    return {
        **{name: _filled(text, layout) for name, text in release.configure.items()},
        **{variable: str(int(name in target.features)) for name, variable in switches.items()},
        "PYTHON_BIN_PATH": str(layout.program("python")),
        "USE_DEFAULT_PYTHON_LIB_PATH": "1",
        "TF_ENABLE_XLA": str(int(target.xla)),
        "CC_OPT_FLAGS": f"-march={target.march}",
        **BACKENDS[target.backend].answers(layout),
    }


def _filled(text: str, layout: Layout) -> str:
    """Put in {cuda}, {cudnn}, {python-version} and {site-packages}. Other braces stay."""
    tools = layout.target.tools
    series = ".".join(tools["python"].version.split(".")[:2])
    values = {key: str(layout.folder(key)) for key in ("cuda", "cudnn") if key in tools}
    values["python-version"] = series
    values["site-packages"] = (
        f"{layout.program('python').parents[1]}/lib/python{series}/site-packages"
    )
    return re.sub(r"\{([\w-]+)\}", lambda match: values.get(match[1], match[0]), text)


def _environment(layout: Layout) -> dict[str, str]:
    tools = layout.target.tools
    # The compiler wrapper calls plain `python`, and configure looks for plain `bazel`.
    programs = [layout.work / "bin", layout.helper("git").parent, layout.binutils]
    programs += (layout.folder(key) / "bin" for key in ("cuda", "computecpp") if key in tools)
    environment = {
        **clean_environment(*programs),
        "HOME": str(layout.work / "home"),
        "TMPDIR": str(layout.work / "tmp"),
        "USER": "tf-revive",
        "BAZEL_SH": "/bin/bash",
        # Bazel looks for a C compiler even when a crosstool replaces it.
        "CC": str(layout.program("host-gcc")),
        # Inside someone's git work tree, `git apply` skips a patch and still exits 0.
        "GIT_CEILING_DIRECTORIES": str(layout.work),
    }
    if isinstance(tools["bazel"].source, Conda):
        environment["JAVA_HOME"] = str(layout.folder("bazel") / "lib/jvm")
    return environment


def _narrowing_flags(target: Target, machine: Profile) -> list[str]:
    """What stops a release's own rules from using more of the CPU than -march allows."""
    has = machine.cpu_flags if target.march == "native" else required_flags(target.march)
    lacks = target.release.cpu_lacks.items()
    return [flag for name, flags in lacks if has is not None and name not in has for flag in flags]


def _flags(layout: Layout, machine: Profile) -> list[str]:
    target, release = layout.target, layout.target.release
    unwanted = (text for name, text in release.optional.items() if name not in target.features)
    return [
        *(_filled(flag, layout) for flag in release.flags),
        *(text for text in unwanted if text.startswith("--")),
        *BACKENDS[target.backend].flags(layout),
        f"--define=with_xla_support={str(target.xla).lower()}",
        # Not --config=opt, which also compiles the op generators with -march=native.
        f"--copt=-march={target.march}",
        f"--host_copt=-march={target.march}",
        *_narrowing_flags(target, machine),
        # glibc 2.41 and later will not load a library that asks for an executable stack.
        *(["--linkopt=-Wl,-z,noexecstack"] if target.system == "Linux" else []),
        "--action_env=PYTHONNOUSERSITE=1",
        *(
            f"--override_repository={name}={layout.repository(name)}"
            for name in dict.fromkeys([*release.repositories, *target.replaced])
        ),
    ]


def _set(variables: Mapping[str, str]) -> list[str]:
    return [f"{name}={shlex.quote(value)}" for name, value in variables.items()]


def nearest_plan(catalog: Catalog, refused: Target, tools: Path, xcode: str | None) -> str | None:
    """Its flags. The card is never changed, and a setting that earns a warning will not do."""
    unchanged = resolve_target(catalog, refused.base)
    known = {"march-native", *(f.id for f in check_tools(catalog, unchanged, tools, xcode))}
    for name, overrides in _candidates(catalog, refused):
        try:
            target = resolve_target(catalog, name, overrides)
        except BadInput:
            continue
        findings = check_tools(catalog, target, tools, xcode)
        harmless = all(f.severity != "error" and f.id in known for f in findings)
        if harmless and _purpose(target) == _purpose(refused):
            return shlex.join([f"--target={name}", *(f"--set={text}" for text in overrides)])
    return None


def _purpose(target: Target) -> object:
    is_demo = isinstance(target.tools["tensorflow"].source, Bundled)
    return target.method, target.system, target.backend, target.capabilities, is_demo


def _candidates(catalog: Catalog, refused: Target) -> Iterator[tuple[str, Sequence[str]]]:
    """One more setting; then fewer settings; then another target."""
    given = {text.partition("=")[0]: text for text in refused.overrides}
    for key, tool in reversed(list(refused.tools.items())):
        if key in TOOL_KEYS and key != "tensorflow" and key not in given:
            # One GCC for the host and for nvcc is safer than two.
            in_use = [
                other
                for other in refused.tools.values()
                if other.kind == tool.kind and other != tool
            ]
            for other in (*in_use, *reversed(list(catalog.tools[tool.kind].values()))):
                if not other.own_path:
                    yield refused.base, [*given.values(), f"{key}={other.label}"]
    droppable = [key for key in given if key != "capabilities"]
    for count in range(1, MOST_DROPPED + 1):
        for dropped in combinations(droppable, count):
            yield refused.base, [text for key, text in given.items() if key not in dropped]
    cpu = [given["march"]] if "march" in given else []
    card = [f"capabilities={','.join(refused.capabilities)}"] if refused.capabilities else []
    for settings in (cpu, [*card, *cpu], card):
        for name in (refused.base, *catalog.targets):
            yield name, settings
