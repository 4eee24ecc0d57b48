"""How the real card's results are worded. A script stands in for the wheel and the card."""

import json
import platform
import sys
from pathlib import Path

import pytest

from tests.support.binaries import CUBIN, container, gpu_wheel, wheel
from tests.support.plans import MACHINE
from tfrevive.catalog.load import load_catalog
from tfrevive.core.files import sha256_of
from tfrevive.core.folders import Cache
from tfrevive.package.distribution import find_distribution
from tfrevive.runtime.driver import Driver, ShownCard
from tfrevive.runtime.environment import Environment
from tfrevive.smoke import real_card
from tfrevive.smoke.card_kernels import FAMILIES, check_kernels
from tfrevive.smoke.card_trial import write_card_report
from tfrevive.toolchain.sources import Sources

KEPLER = ShownCard("an id", "GeForce GT 650M", "3.0", "0")
PYTHON = """
import json, os, sys
script, results, *names = sys.argv[1:]
for name in names:
    right = {"ran": 9, "wrong": {}, "left_out": {}} if "kernels" in script else "Right."
    answer = ANSWERS.get(name, [1.0, 0.5] if name.endswith("losses") else right)
    if isinstance(answer, str) and answer.startswith("Case"):
        print(answer, flush=True)
        os.abort()
    ok = not answer["wrong"] if isinstance(answer, dict) else not str(answer).startswith("No")
    detail = answer if isinstance(answer, str) else json.dumps(answer)
    with open(results, "a") as file:
        print(json.dumps({"name": name, "ok": ok, "detail": detail}), file=file)
    if not ok and name != "card-matmul":
        break
"""


@pytest.fixture
def answering(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(real_card, "libraries_for", lambda _: [])

    def environment(answers, name="tensorflow_gpu-2.2.3", file=None):
        python = tmp_path / "venv/bin/python"
        python.parent.mkdir(parents=True)
        python.write_text(f"#!{sys.executable} -S\nANSWERS = {answers!r}{PYTHON}")
        python.chmod(0o755)
        file = file or wheel(tmp_path, {}, name=name)
        distribution = find_distribution(load_catalog(), file, "cc30", (), tmp_path)
        return Environment(distribution, tmp_path, tmp_path, tmp_path / "smoke.log")

    return environment


def tally(ran=9, wrong=None, left_out=None):
    return {"ran": ran, "wrong": wrong or {}, "left_out": left_out or {}}


def on_card(environment, card=KEPLER, **driver):
    driver = Driver(**{"version": "470.256.02", "cards": [card], **driver})
    cache = Cache(environment.folder / "cache")
    (result,) = real_card.check_cards(environment, driver, cache, Sources())
    return result


def on_cards(environment, **more):
    return on_card(environment, **more).checks


def test_the_summary_has_what_a_report_needs_and_no_home(answering):
    faults = {"Where bool": ["[897]: the first.", "[898]: the second."]}
    environment = answering({"where": tally(wrong=faults)})
    card, keras, *families = on_cards(environment)
    assert (keras.name, keras.status) == ("card Keras", "passed")
    file = environment.distribution.contents.path
    assert (card.name, card.status) == ("real card", "passed")
    assert card.reason.startswith("GeForce GT 650M (3.0): ")
    assert card.reason.splitlines()[1:] == [
        f"Wheel: {file.name}, sha256 {sha256_of(file)[:16]}",
        "Driver: 470.256.02",
    ]
    assert [(check.name, check.status) for check in families] == [
        (f"card {name}", "failed" if name == "where" else "passed") for name in FAMILIES
    ]
    assert families[0].reason == "9 cases match the CPU's."
    assert families[1].reason.splitlines() == [
        "2 of 9 cases are wrong.",
        "Where bool: 2 wrong, first at shape [897]: the first.",
    ]
    assert families[1].cure == "The full output is in $HOME/smoke.log"
    assert str(Path.home()) not in json.dumps([str(check) for check in (card, *families)])


@pytest.mark.parametrize(("failing", "more"), [("card-matmul", 1 + len(FAMILIES)), ("device", 0)])
def test_the_families_run_whenever_there_is_a_device(answering, failing, more):
    card, *families = on_cards(answering({failing: "No good."}))
    assert (card.status, len(families)) == ("failed", more)
    assert f"(3.0): {failing}: No good.\nWheel: " in card.reason


def test_a_card_for_which_only_nccl_has_code_is_not_tried(answering, tmp_path):
    file = gpu_wheel(tmp_path, *[container((CUBIN, 30))] * 2, container((CUBIN, 61)))
    (check,) = on_cards(answering({}, file=file), card=ShownCard("", "GeForce GTX 1080", "6.1"))
    assert check.status == "not run"


def test_the_miniature_gets_no_families(answering):
    checks = on_cards(answering({}, name="tfrevive_demo-1.0"))
    assert [(check.name, check.status) for check in checks] == [("real card", "passed")]


def test_what_did_not_run_is_named_and_is_no_pass(answering):
    left_out = {"Sum int64": "no kernel", "Max int64": "no kernel", "Min int64": "too new"}
    answers = {"where": tally(0, left_out=left_out), "scans": tally(5, left_out=left_out)}
    nothing, some = check_kernels(answering(answers), {}, ["where", "scans"])
    notes = "\nNot run (no kernel): Sum int64, Max int64.\nNot run (too new): Min int64."
    assert (nothing.status, nothing.reason) == ("not run", f"No case could run.{notes}")
    assert (some.status, some.reason) == ("passed", f"5 cases match the CPU's.{notes}")


def test_every_wrong_kernel_is_at_least_named(answering):
    wrong = {f"Op{number}": ["[1]: wrong."] * number for number in range(1, 7)}
    (check,) = check_kernels(answering({"where": tally(30, wrong)}), {}, ["where"])
    lines = check.reason.splitlines()
    assert (lines[0], len(lines)) == ("21 of 30 cases are wrong.", 6)
    assert lines[-1] == "Also wrong: Op5: 5, Op6: 6."


def test_a_crash_names_its_case_and_cause_and_the_rest_still_run(answering):
    fatal = "2020-01-01 10:00:00.1: F tensorflow/gpu_event_mgr.cc:273] Unexpected Event status: 1"
    last_words = f"Case: Where bool [31]\nCase: Where bool [32]\nnoise\n{fatal}\nmore noise"
    checks = list(check_kernels(answering({"where": last_words}), {}, FAMILIES[:3]))
    assert [check.status for check in checks] == ["passed", "failed", "passed"]
    assert checks[1].reason.splitlines() == [
        "Python was killed by signal 6 (Aborted). The last case begun was Where bool [32].",
        "Unexpected Event status: 1",
    ]


FULL = {"Sum float32": "the card ran out of memory"}


@pytest.mark.parametrize(
    ("answers", "verdict"),
    [
        ({}, "passed"),
        ({"card-losses": [1.001, 0.5]}, "passed"),
        ({"where": tally(left_out={"Where int64": "not in this release"})}, "passed"),
        ({"card-losses": [1.0, 0.51]}, "wrong"),
        ({"card-losses": [1.0, float("nan")]}, "wrong"),
        ({"card-losses": "Case: CUDA_ERROR_ILLEGAL_ADDRESS"}, "wrong"),
        ({"device": "No: InternalError: failed to create a stream"}, "wrong"),
        ({"device": "No: It created no GPU device."}, "unfinished"),
        ({"losses": "No h5py."}, "unfinished"),
        ({"device": "No: cuDevicePrimaryCtxRetain: CUDA_ERROR_INVALID_DEVICE"}, "unfinished"),
        ({"card-matmul": "No: ResourceExhaustedError: OOM when allocating"}, "unfinished"),
        ({"card-losses": "Case: Could not create cudnn handle"}, "unfinished"),
        ({"scans": tally(left_out=FULL)}, "unfinished"),
        # A wrong value counts, however short of memory the card is.
        ({"scans": tally(wrong={"Sum": ["[1]: 2 instead of 3."]}, left_out=FULL)}, "wrong"),
        ({"scans": tally(left_out=FULL), "card-losses": [2.0, 0.5]}, "wrong"),
    ],
)
def test_only_a_wrong_result_or_a_crash_counts_against_the_card(answering, answers, verdict):
    assert on_card(answering(answers)).verdict == verdict


def test_no_result_of_a_virtual_card_is_called_real(answering):
    checks = on_cards(answering({}), is_virtual=True)
    assert {check.status for check in checks} == {"simulated"}
    assert checks[0].name == "virtual card"


def test_a_driver_that_is_too_old_is_given_no_code(answering, tmp_path):
    members = {"tensorflow/include/cuda_config.h": '#define TF_CUDA_VERSION "10.1"'}
    environment = answering({}, file=wheel(tmp_path, members))
    result = on_card(environment, version="390.157")
    assert result.verdict == "unfinished"
    assert "needs driver 418.39 or later, not 390.157" in result.checks[0].reason
    assert not environment.log.exists()


def test_the_report_names_neither_the_computer_nor_the_very_card(answering, tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: "attic-pc")
    environment = answering({"where": f"Case: \nattic-pc lost GPU-12345678-9abc in {tmp_path}/x"})
    results, driver = [on_card(environment)], Driver(version="470.256.02")
    text = write_card_report(
        tmp_path, environment.distribution, results, driver, MACHINE
    ).read_text()
    assert "... lost ... in $HOME/..." in text
    assert KEPLER.id not in text
    assert (json.loads(text)["real"], json.loads(text)["cards"][0]["verdict"]) == (True, "wrong")
