"""Gives the build the Python that ./configure was told of, in place of a downloaded one."""

_BUILD = """
cc_library(
    name = "python_headers",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
"""

def _configured_python(ctx):
    python = ctx.os.environ.get("PYTHON_BIN_PATH") or str(ctx.which("python3"))
    headers = ctx.execute([python, "-c", "import sysconfig; print(sysconfig.get_path('include'))"])
    ctx.symlink(headers.stdout.strip(), "include")
    ctx.file("defs.bzl", "interpreter = %r\n" % python)
    ctx.file("BUILD", _BUILD)

_python = repository_rule(implementation = _configured_python, environ = ["PYTHON_BIN_PATH"])

def python_register_toolchains(name, **_):
    _python(name = name)
