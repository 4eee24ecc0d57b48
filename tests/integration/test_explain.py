"""`explain` on what the real compiler, linker, loader, shells and Python print when they fail."""

import os
import subprocess
import sys

import pytest

from tests.support.needs import program
from tfrevive.core.errors import errors_in
from tfrevive.diagnose.explain import explain_text

SOURCES = {
    "main.cc": "int main() {}",
    "limits.cc": "namespace std {} int most = std::numeric_limits<int>::max();",
    "cudnn.cc": '#include "third_party/gpus/cudnn/cudnn.h"',
    "gettid.cc": "#include <unistd.h>\nstatic long gettid() { return 0; }",
    "library.cc": "#include <string>\nint size(const std::string& text) { return text.size(); }",
    "caller.cc": '#include <string>\nint size(const std::string&); int main() { size("a"); }',
    "trap.cc": "int main() { __builtin_trap(); }",
    "warns.cc": "int main() { int unused; unsigned a = 1; return a < -1; }",
    "killed/cc1plus": "#!/bin/sh\nkill -KILL $$",
    "plain-python": "#!/usr/bin/env python",
    "from-windows": "#!/usr/bin/env bash\r\ntrue\r",
}
FAILURES = {
    "$CXX -Bkilled/ -c main.cc": "out-of-memory",
    "$CXX -S main.cc -o /dev/full": "disk-full",
    "$CXX -c limits.cc": "gcc-too-new-for-sources",
    "$CXX -c cudnn.cc": "cudnn-header-not-found",
    "$CXX -c gettid.cc": "grpc-gettid",
    "$CXX -std=c++97 -c main.cc": "gcc-too-old",
    "$CXX -march=x86-64-v9 -c main.cc": "unknown-march",
    "$CXX main.cc -l:libcudnn.so.0": "cuda-libs-not-found-at-link",
    "$CXX -D_GLIBCXX_USE_CXX11_ABI=0 -c library.cc && $CXX caller.cc library.o": "dual-abi",
    "$CXX trap.cc && ./a.out; exit 1": "cpu-instructions-missing",
    "PATH=/nowhere ./plain-python": "python-not-found",
    "./from-windows": "windows-line-endings",
    "PATH=/nowhere; bazel version": "bazel-not-found",
    "PATH=/nowhere; patchelf --version": "program-missing",
    "$PYTHON -S -c 'import keras_preprocessing'": "missing-build-python-package",
    "$PYTHON -c 'from collections import Mapping'": "python-too-new",
    "$PYTHON -c 'import ctypes; ctypes.CDLL(\"libcudart.so.0.1\")'": "cuda-library-not-loaded",
}


@pytest.fixture
def run(tmp_path):
    for name, text in SOURCES.items():
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text + "\n")
        file.chmod(0o755)

    def output(shell, locale, colour, script):
        environment = {
            "PATH": os.environ["PATH"],
            "LC_ALL": locale,
            "CXX": f"{program('g++')} -fdiagnostics-color={colour}",
            "PYTHON": sys.executable,
        }
        return subprocess.run(
            [program(shell), "-c", f"ulimit -c 0; {script}"],
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
        )

    return output


@pytest.mark.parametrize("manner", [("sh", "C", "never"), ("bash", "C.UTF-8", "always")], ids=str)
@pytest.mark.parametrize("script", FAILURES)
def test_a_real_failure_is_named(run, manner, script):
    result = run(*manner, script)
    assert result.returncode != 0
    found = [finding.id for finding in errors_in(explain_text(result.stdout))]
    assert found == [FAILURES[script]], result.stdout


def test_real_warnings_and_a_verbose_link_are_no_fault(run):
    result = run("bash", "C.UTF-8", "always", "$CXX -v -Wall -Wextra -Wl,--verbose warns.cc")
    assert result.returncode == 0
    assert "unused variable" in result.stdout
    assert explain_text(result.stdout) == []
