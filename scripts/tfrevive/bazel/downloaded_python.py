"""Rehearses with the Python and the numpy that a release downloads for itself.

Only the real workspace knows those, so this runs there, once Bazel has fetched them.
"""

import shutil

from tfrevive.bazel.launch import run_bazel
from tfrevive.bazel.rehearsal_workspace import IMPORTER, extension_rule
from tfrevive.core.console import step
from tfrevive.core.scratch import scratch
from tfrevive.diagnose.failure import explained, faults_in
from tfrevive.plan.bazel_flags import SHORT_RUN
from tfrevive.plan.plan import Plan
from tfrevive.toolchain.extension import EXTENSION

_REPOSITORY = "tf_revive_rehearsal"
_PARTS = "@org_tensorflow//third_party"
# A Python program as a tool is how TensorFlow's generators load what has been compiled.
_BUILD = f"""
py_binary(name = "importer", srcs = ["importer.py"], deps = ["{_PARTS}/py/numpy"])

genrule(
    name = "imported",
    srcs = [":extension.so"],
    outs = ["imported.txt"],
    cmd = "$(location :importer) $< > $@",
    tools = [":importer"],
)
"""


def is_fetched(plan: Plan) -> bool:
    return (plan.layout.output_base / "external/pypi_numpy").exists()


def rehearse_downloaded_python(plan: Plan, cure: str) -> str:
    """Returns what was seen, for people to read."""
    layout, log = plan.layout, plan.layout.work / "logs/rehearsal-python.log"
    log.unlink(missing_ok=True)
    headers = [f"{_PARTS}/python_runtime:headers", f"{_PARTS}/py/numpy:headers"]
    title = "Rehearsing with the Python that the source downloads"
    with step(title), scratch(layout.work / "rehearsal-python") as folder:
        (folder / "WORKSPACE").touch()
        (folder / "BUILD").write_text(extension_rule(plan, headers, with_numpy=True) + _BUILD)
        (folder / "importer.py").write_text(IMPORTER)
        shutil.copyfile(EXTENSION, folder / EXTENSION.name)
        rest = [f"--override_repository={_REPOSITORY}={folder}", f"@{_REPOSITORY}//:imported"]
        argv = plan.bazel_command("build", *rest, startup=[SHORT_RUN])
        if not (result := run_bazel(plan, argv, log, "Rehearsing")).ok:
            result.check("The rehearsal", f"{explained(faults_in(log))}\n{cure}")
    said = (layout.tree / f"bazel-bin/external/{_REPOSITORY}/imported.txt").read_text()
    return f"{said.strip()}, which the source downloads"
