"""libtensorflow_framework.so, built from the real source. It takes hours, so CI leaves it out.

Its folder is kept, so that the test can be stopped and started again like any build.
"""

import json
import os
import signal

from tests.integration import parts
from tests.real.assemble import assemble
from tests.real.measuring import disk_mb, measured
from tests.support.command import INVOKE, call

FOLDER = parts.PARTS / "real-build"
KILL_AT = 400


def test_build(no_network):
    home, journal = FOLDER / "home", FOLDER / "runs.json"
    flags = ["--target=cpu-noavx", *(f"--set={text}" for text in assemble(FOLDER / "source"))]
    call(*INVOKE, "setup-toolchain", *flags, cwd=FOLDER, env={"TF_REVIVE_HOME": home})
    argv = [*no_network, *INVOKE, "build", *flags, "--artifact=framework"]
    runs = json.loads(journal.read_text()) if journal.exists() else []

    def build(**more):
        run = measured(
            [*argv, "--bazel-arg=--config=quick", "--bazel-arg=--keep_going"],
            cwd=FOLDER,
            env={**os.environ, "TF_REVIVE_HOME": str(home)},
            logs=lambda: home.glob("work/*/logs/build-*.log"),
            **more,
        )
        runs.append(run)
        journal.write_text(json.dumps(runs))
        return run

    def objects():
        files = home.glob("work/*/bazel-output/execroot/*/bazel-out/*/bin/**/*.o")
        return {str(file): file.stat().st_mtime_ns for file in files}

    if not any("objects" in run for run in runs):
        assert build(kill_at=KILL_AT)["status"] == -signal.SIGKILL
        runs[-1]["objects"] = objects()
        journal.write_text(json.dumps(runs))
    assert build()["status"] == 0
    print(disk_mb(home))
