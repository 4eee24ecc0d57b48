import os
import time
from dataclasses import replace

import pytest

from tests.support.binaries import script
from tests.support.plans import plan_for
from tfrevive.bazel import launch
from tfrevive.bazel.launch import YEAR_SECONDS, advice, redate_installation, write_truststore
from tfrevive.core.errors import ReviveError, errors_in
from tfrevive.diagnose.explain import explain_text
from tfrevive.plan.source_plan import SourcePlan


def test_an_installation_that_is_a_year_old_still_passes_bazels_date_check(tmp_path):
    file = tmp_path / "A-server.jar"
    file.touch()
    os.utime(file, (0, time.time() + 8.9 * YEAR_SECONDS))
    redate_installation(tmp_path)
    dated = file.stat().st_mtime_ns
    assert dated / 1e9 > time.time() + 9.9 * YEAR_SECONDS
    redate_installation(tmp_path)
    assert file.stat().st_mtime_ns == dated


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("java.io.IOException: Error downloading [a, b] to c", "home/downloads"),
        ("gcc: internal compiler error: Killed (program cc1plus)", "fewer --jobs"),
        ("gcc: fatal error: Killed signal terminated program cc1plus", "fewer --jobs"),
        ("/usr/bin/env: 'python': No such file or directory", "use_default_shell_env"),
        ("error: expected ';'", "first ERROR"),
    ],
)
def test_advice_fits_the_failure(line, words):
    assert words in advice(plan_for(), errors_in(explain_text(line)))


@pytest.fixture
def failing(tmp_path, monkeypatch):
    """Runs a stand-in for Bazel that always prints `line` and fails. Returns each call's words."""
    monkeypatch.setattr(launch, "DOWNLOAD_PAUSES", (0, 0))

    def calls(line, **changes):
        script(tmp_path / "bazel").write_text(
            f'#!/bin/sh\necho "$@" >>{tmp_path}/calls\necho "{line}"\nexit 1\n'
        )
        plan = plan_for("demo")
        plan = replace(plan, bazel=[str(tmp_path / "bazel"), *plan.bazel[1:]], **changes)
        plan.layout.tree.mkdir(parents=True)
        with pytest.raises(ReviveError, match="Bazel exited with status 1"):
            launch.run_to_the_end(plan, SourcePlan.bazel_build, tmp_path / "log", "Compiling")
        return [line.split() for line in (tmp_path / "calls").read_text().splitlines()]

    return calls


@pytest.mark.parametrize(("offline", "tries"), [(False, 3), (True, 1)])
def test_a_dead_download_is_tried_three_times_unless_offline(failing, offline, tries):
    assert len(failing("Error downloading [a] to b: GET returned 503", offline=offline)) == tries


def test_a_full_heap_is_doubled_up_to_half_the_memory(failing):
    calls = failing("java.lang.OutOfMemoryError: Java heap space")
    heaps = [[word for word in words if "-Xmx" in word][-1] for words in calls]
    assert heaps == ["--host_jvm_args=-Xmx2048m", "--host_jvm_args=-Xmx4096m"]


def test_a_compile_error_is_not_tried_again(failing):
    assert len(failing("a.cc:1:1: error: expected ';'")) == 1


def test_a_damaged_certificate_is_left_out_of_the_trust_store(tmp_path, monkeypatch):
    blocks = (f"-----BEGIN CERTIFICATE-----\n{text}\n-----END" for text in ("A", "b3VyIHJvb3Q="))
    (tmp_path / "roots.pem").write_text("\n".join(blocks))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "roots.pem"))
    write_truststore(tmp_path / "store")
    assert b"our root" in (tmp_path / "store").read_bytes()
