"""The real card's families of kernels, on TensorFlow's own wheels. No GPU takes part.

A second CPU device stands in where results are needed, and the simulated card where placement is.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.integration.parts import official_wheel
from tests.support.command import ROOT, call
from tfrevive.catalog.load import load_catalog
from tfrevive.core.folders import Cache
from tfrevive.package.distribution import find_distribution
from tfrevive.runtime.environment import Environment
from tfrevive.runtime.filling import temporary_environment
from tfrevive.smoke.card_kernels import BRIDGE_FAMILIES, FAMILIES, check_kernels
from tfrevive.smoke.probing import PROBES
from tfrevive.smoke.report import Unfinished
from tfrevive.smoke.simulation import build_stand_ins
from tfrevive.toolchain.sources import Sources

TOOLS = ROOT / "tests/smoke"
OTHERS = ("1.4.0", "1.15.5", "2.1.3", "2.2.3", "2.14.1")
LONG = [pytest.param(version, marks=pytest.mark.long) for version in OTHERS]
NOT_ON_A_CARD = {
    "1.4.0": [
        "Bincount float32",
        "DynamicPartition float32",
        "HistogramFixedWidth float32",
        "Sum int64",
        "UnsortedSegmentMax float32",
        "UnsortedSegmentMax float64",
        "Where float32",
        "Where float64",
        "Where int64",
    ]
}


@dataclass
class Wheel:
    version: str
    environment: Environment
    libraries: Path

    def stand_in(self, **faults):
        return {
            # 1.4.0 cannot be imported without them.
            "LD_LIBRARY_PATH": str(self.libraries),
            "PYTHONPATH": f"{TOOLS / 'stand_in_card'}:{PROBES}",
            "STAND_IN_FAULTS": json.dumps(faults),
        }

    def simulated(self):
        return {**self.stand_in(), "PYTHONPATH": str(PROBES), "TF_REVIVE_SIMULATED_CARD": "3.5"}

    def check(self, variables, families=FAMILIES):
        checks = check_kernels(self.environment, variables, families)
        return {check.name.removeprefix("card "): check for check in checks}

    def ask(self, variables, *question, families=FAMILIES):
        variables = {**variables, "FAMILIES": json.dumps(families)}
        command = [self.environment.python, "-B", TOOLS / "case_questions.py", *question]
        shown = call(*command, cwd=self.environment.folder, env=variables).stdout
        return json.loads(shown.rpartition("Answer:")[2])


@pytest.fixture(scope="module", params=["2.3.2", *LONG])
def wheel(request, home, tmp_path_factory):
    folder, cache = tmp_path_factory.mktemp("kernels"), Cache(home)
    distribution = find_distribution(
        load_catalog(), official_wheel(request.param), "cc30", (), folder
    )
    with temporary_environment(distribution, cache, Sources(), folder / "log") as environment:
        yield Wheel(request.param, environment, build_stand_ins(environment, cache, Sources()))


@pytest.mark.long
def test_a_stand_in_that_is_right_passes_every_family(wheel):
    checks = wheel.check(wheel.stand_in())
    assert {name: c.status for name, c in checks.items()} == dict.fromkeys(FAMILIES, "passed")
    assert all(int(check.reason.split()[0]) > 80 for check in checks.values())
    incomplete = [name for name, check in checks.items() if "Not run" in check.reason]
    assert incomplete == (["where", "histograms", "pooling"] if wheel.version == "1.4.0" else [])


@pytest.mark.long
def test_each_family_catches_each_wrong_result(wheel):
    always = ["one element", "NaN", "wrong shape"]
    faults = [*always, "swapped order", "dropped tail", "doubled tail"]
    answer = wheel.ask(wheel.stand_in(), "caught", *faults)
    for fault in faults:
        for family in FAMILIES:
            wrong, ran = answer[fault][family]
            # A flag that counts twice is still one flag.
            assert wrong or (fault, family) == ("doubled tail", "where"), (fault, family)
            if fault == "dropped tail" and family in ("reductions", "where", "top_k", "batch norm"):
                assert wrong == ran, family
            if fault in always:
                assert wrong == ran, (fault, family)


def test_a_crash_or_a_failure_hides_no_other_family(wheel):
    faults = {"Cumsum": "abort", "Where": "error", "TopK": "dropped tail", "Gather": "full"}
    families = ["scans", "where", "top_k", "gathers", "batch norm"]
    checks = wheel.check(wheel.stand_in(**faults), families)
    assert [checks[name].status for name in families] == 4 * ["failed"] + ["passed"]
    # A lack of memory is no pass, and no reason to hide the card either.
    assert [name for name in families if isinstance(checks[name], Unfinished)] == ["gathers"]
    assert checks["scans"].reason.startswith(
        "Python was killed by signal 6 (Aborted). The last case begun was Cumsum float32 [2]."
    )
    assert "at shape [2]: InternalError: Raised by the stand-in" in checks["where"].reason
    assert re.search(
        r"^462 of 462 cases are wrong.\nTopK float32 \(k=1\): 85 wrong, first at shape \[3, 2\]: "
        r"in output 0, 1 of 3 values wrong; \[2, 0\] is \S+ instead of \S+\.$",
        checks["top_k"].reason,
        re.MULTILINE,
    )
    assert "Not run (the card ran out of memory): Gather float32 (rows)" in checks["gathers"].reason


def test_the_cases_that_round_or_draw_have_one_right_answer(wheel):
    assert wheel.ask(wheel.stand_in(), "unlike_numpy") == {"compared": 112, "faults": []}
    assert wheel.ask(wheel.stand_in(), "least_noise") > 0


def test_tensorflow_puts_each_case_on_the_card_or_it_is_not_run(wheel):
    assert wheel.ask(wheel.simulated(), "unplaced") == NOT_ON_A_CARD.get(wheel.version, [])
    if wheel.version == "1.4.0":
        check = wheel.check(wheel.simulated(), ["histograms"])["histograms"]
        assert check.status == "not run"
        assert "(no kernel for the card in this release): Bincount float32" in check.reason
    else:
        assert wheel.ask(wheel.stand_in(), "on_the_host") == ["Sum int32"]


@pytest.mark.parametrize("wheel", ["2.3.2"], indirect=True)
def test_each_family_of_the_bridge_is_put_on_the_card_and_catches_a_wrong_value(wheel):
    assert wheel.ask(wheel.simulated(), "unplaced", families=BRIDGE_FAMILIES) == ["Abs int16"]
    answer = wheel.ask(wheel.stand_in(), "caught", "one element", families=BRIDGE_FAMILIES)
    for family in BRIDGE_FAMILIES:
        wrong, ran = answer["one element"][family]
        assert 0 < wrong == ran, family


def test_a_card_that_computes_nothing_passes_nothing(wheel):
    checks = wheel.check(wheel.simulated(), ["reductions", "where"])
    assert [check.status for check in checks.values()] == ["failed", "failed"]
    assert "Sum float32 (whole)" in checks["reductions"].reason
