"""A Bazel workspace with the tree's rc files and toolchain rules, and none of its downloads.

It also looks for what every release's build takes for granted of the system. A release's
`programs` and `headers` add to that.
"""

import shutil
from pathlib import Path

from tfrevive.catalog.model import Target
from tfrevive.core.files import make_writable
from tfrevive.core.folders import PACKAGE
from tfrevive.core.ownership import empty_folder
from tfrevive.plan.source_plan import SourcePlan
from tfrevive.toolchain.compilers import EXTENSION, PROBE, copy_headers

# Bazel would download these for its own use.
_FORWARDERS = PACKAGE / "demo/third_party/offline"
_TOOLCHAIN_RULES = {"cuda": "gpus", "sycl": "sycl"}
_KERNEL = """\
load("@local_config_cuda//cuda:build_defs.bzl", "cuda_default_copts")

cc_library(
    name = "kernel",
    srcs = ["kernel.cu.cc"],
    copts = cuda_default_copts(),
    linkopts = {system_libraries!r},
    linkstatic = 1,
    deps = ["@local_config_cuda//cuda:cuda_headers", "@local_config_cuda//cuda:cudart_static"],
)
"""
_BUILD = """
cc_binary(
    name = "libprobe.so",
    srcs = ["host.cc"],
    copts = {copts!r},
    linkopts = {linkopts!r},
    linkshared = 1,
    deps = {deps!r},
)

cc_library(name = "low", srcs = ["low.cc"], linkopts = {libraries!r}, linkstatic = 1)

cc_library(name = "high", srcs = ["high.cc"], linkstatic = 1, deps = [":low"])

cc_binary(name = "tool", srcs = ["host.cc"], copts = ["-DWITH_LIBRARIES"], deps = [":high"])

genrule(name = "run_tool", outs = ["tool.txt"], cmd = "$(location :tool) > $@", tools = [":tool"])

genrule(name = "imports", outs = ["imports.txt"], cmd = {imports!r})

cc_library(name = "headers", hdrs = glob(["include/**/*.h"]), includes = {includes!r})
"""
_EXTENSION = """
cc_binary(
    name = "extension.so",
    srcs = ["extension.cc"],
    copts = {copts!r},
    linkopts = {linkopts!r},
    linkshared = 1,
    deps = {deps!r},
)
"""
_HIGH = "int Low();\nint High() { return 7 * Low(); }\n"
_LOW = "int Low() { return 6; }\n"
IMPORTER = """\
import os, sys
sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[1])))
import extension
if extension.total([1, 2, 3.5]) != 6.5:
    sys.exit("The extension gave a wrong sum.")
numpy = " and numpy " + sys.modules["numpy"].__version__ if "numpy" in sys.modules else ""
print("An extension compiles, imports and runs with Python " + sys.version.split()[0] + numpy)
"""

# From the generating rules, the repository rules and the packaging script.
_PROGRAMS = """
    basename bash cat chmod cp date dirname env find git grep ln ls mkdir mktemp mv patch python
    rm sed touch tr uname
"""
# From the sources, and from the headers that the official wheels carry.
_HEADERS = """
    arpa/inet.h dirent.h dlfcn.h execinfo.h fcntl.h fnmatch.h iconv.h netdb.h netinet/in.h poll.h
    pthread.h pwd.h sched.h semaphore.h strings.h sys/ioctl.h sys/mman.h sys/param.h sys/select.h
    sys/socket.h sys/stat.h sys/syscall.h sys/time.h sys/types.h sys/wait.h unistd.h
"""
_LINUX_HEADERS = "byteswap.h endian.h linux/futex.h malloc.h"
# What the official wheels link, apart from the compiler's own libraries.
_LIBRARIES = "dl m pthread"


def write_workspace(plan: SourcePlan, folder: Path) -> Path:
    """Returns the folder, which has another name if that one was taken."""
    layout, backend = plan.layout, plan.target.backend
    folder = empty_folder(folder)
    (folder / "local").mkdir()
    shared = [layout.tree / name for name in ("third_party", "tensorflow", "tools")]
    for path in [*shared, *layout.tree.glob("*.bazelrc*")]:
        (folder / path.name).symlink_to(path)
    repositories = {name: layout.supplied(name) for name in plan.target.release.rehearsal}
    lines = ['workspace(name = "org_tensorflow")']
    for name, source in ({p.name: p for p in _FORWARDERS.iterdir()} | repositories).items():
        (make_writable(shutil.copytree(source, folder / "local" / name)) / "WORKSPACE").touch()
        lines.append(f'local_repository(name = "{name}", path = "local/{name}")')
    if package := _TOOLCHAIN_RULES.get(backend):
        rule = f"{backend}_configure"
        lines.append(f'load("//third_party/{package}:{rule}.bzl", "{rule}")')
        lines.append(f'{rule}(name = "local_config_{backend}")')
    (folder / "WORKSPACE").write_text("\n".join(lines) + "\n")
    (folder / "include").mkdir()
    (folder / "BUILD").write_text(_build_file(plan, copy_headers(plan, folder / "include")))
    includes = "".join(f"#include <{name}>\n" for name in assumed_headers(plan.target))
    for name, text in (("low.cc", includes + _LOW), ("high.cc", _HIGH), ("importer.py", IMPORTER)):
        (folder / name).write_text(text)
    shutil.copyfile(EXTENSION, folder / EXTENSION.name)
    for name in ("host.cc", "kernel.cu.cc"):
        shutil.copyfile(PROBE, folder / name)
    return folder


def extension_rule(plan: SourcePlan, headers: list[str], with_numpy: bool) -> str:
    return _EXTENSION.format(
        copts=["-DWITH_NUMPY"] if with_numpy else [],
        linkopts=["-Wl,-undefined,dynamic_lookup"] if plan.target.system == "Darwin" else [],
        deps=headers,
    )


def _build_file(plan: SourcePlan, headers: list[str]) -> str:
    target, cuda = plan.target, plan.target.backend == "cuda"
    linkopts = []
    if target.backend == "sycl":
        (folder,) = plan.layout.library_folders
        linkopts = [f"-L{folder}", f"-Wl,-rpath,{folder}", "-lComputeCpp", "-lOpenCL"]
    # Plain `python`, as TensorFlow's generators find it. Its answer is the rule's output.
    modules = ", ".join(["sys", *target.release.imports])
    rest = _BUILD.format(
        copts=["-DWITH_KERNEL"] if cuda else [],
        linkopts=linkopts,
        deps=[":kernel"] if cuda else [],
        imports=f"python -c 'import {modules}; print(sys.prefix)' > $@",
        libraries=[f"-l{name}" for name in assumed_libraries(target)],
        includes=[f"include/{name}" for name in headers],
    )
    rest += extension_rule(
        plan, [":headers"], with_numpy="numpy" in (*headers, *target.release.imports)
    )
    system_libraries = ["-ldl", "-lpthread", "-lrt"] if target.system == "Linux" else []
    return (_KERNEL.format(system_libraries=system_libraries) if cuda else "") + rest


def assumed_programs(target: Target) -> list[str]:
    return [*_PROGRAMS.split(), *target.release.programs]


def assumed_headers(target: Target) -> list[str]:
    linux = [*_LINUX_HEADERS.split(), *target.release.headers] if target.system == "Linux" else []
    return [*_HEADERS.split(), *linux]


def assumed_libraries(target: Target) -> list[str]:
    return [*_LIBRARIES.split(), *(["rt"] if target.system == "Linux" else [])]


def missing_programs(plan: SourcePlan) -> list[str]:
    path = plan.environment["PATH"]
    return [name for name in assumed_programs(plan.target) if not shutil.which(name, path=path)]
