"""A failure with no known cause: the line that states it, and the file that it blames."""

import pytest

from tests.diagnose.logs import ALTERATIONS, HARMLESS
from tfrevive.diagnose import reader
from tfrevive.diagnose.explain import explain_text
from tfrevive.diagnose.failure import explained, faults_in

STEP = "ERROR: /src/ops/BUILD:12:11: Compiling ops/warp.cc failed: (Exit 1): gcc failed"
COMPILER = "ops/warp.cc:41:3: error: 'Flow' does not name a type"
FRAMES = '  File "train.py", line 8, in <module>\n    raise KeyError(name)\n' * 200
LOGS = {
    "compiler": (
        f"{STEP}\n  (cd /b && gcc{' -Iinclude' * 900})\nops/warp.h:3:1: warning: a ParseError: x\n"
        f"{COMPILER}\nops/warp.cc:50:1: error: expected ';'\nFAILED: Build did NOT complete",
        (4, COMPILER, "ops/warp.cc:41"),
    ),
    "nvcc": (
        f'{STEP}\nops/warp.cu.cc(77): error: identifier "Flow" is undefined',
        (2, 'ops/warp.cu.cc(77): error: identifier "Flow" is undefined', "ops/warp.cu.cc:77"),
    ),
    "linker": (
        "ERROR: /src/BUILD:3:1: Linking warp failed: (Exit 1)\n"
        "main.cc:9: undefined reference to `flow_open'\ncollect2: error: ld returned 1 exit status",
        (2, "main.cc:9: undefined reference to `flow_open'", "main.cc:9"),
    ),
    "Python": (
        f'Traceback (most recent call last):\n{FRAMES}  File "my data/load.py", line 31, in rows\n'
        "    return table[name]\nKeyError: 'label'\n",
        (404, "KeyError: 'label'", "my data/load.py:31"),
    ),
    "check": (
        "F tensorflow/core/framework/tensor.cc:693] Check failed: IsAligned()\nAbort trap: 6",
        (
            1,
            "F tensorflow/core/framework/tensor.cc:693] Check failed: IsAligned()",
            "tensorflow/core/framework/tensor.cc:693",
        ),
    ),
    "nothing more said": (STEP, (1, STEP, "/src/ops/BUILD:12")),
}


def first(log):
    finding = explain_text(log)[0]
    assert finding.id == "unrecognised-failure"
    return finding.line_number, finding.line, finding.source


@pytest.mark.parametrize("way", [None, "CRLF", "colour", "no-break spaces"])
@pytest.mark.parametrize("name", LOGS)
def test_the_error_itself_is_shown_with_its_place(name, way):
    log, expected = LOGS[name]
    assert first(ALTERATIONS[way](log) if way else log) == expected


def test_it_is_found_beyond_the_edge_of_a_block(monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 2 * reader.OVERLAP)
    log = "\n" * (reader.BLOCK - reader.AHEAD - 200) + f"{STEP}\n{'-I. ' * 2000}\n{COMPILER}"
    assert first(log) == (log.count("\n") + 1, COMPILER, "ops/warp.cc:41")


def test_it_comes_before_a_warning():
    notice = "Could not load dynamic library 'libcudart.so.10.1'\n" + HARMLESS["factory"]
    assert first(f"{notice}\n{COMPILER}") == (3, COMPILER, "ops/warp.cc:41")


def test_a_failed_step_shows_it_too(tmp_path):
    (log := tmp_path / "build.log").write_text(f"{STEP}\n{COMPILER}\n")
    text = explained(faults_in(log))
    assert f"line 2: {COMPILER}" in text
    assert "It lies in ops/warp.cc, at line 41." in text
