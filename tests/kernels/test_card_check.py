"""The whole card check of `install`, on the virtual card, for each wheel whose PTX it can run."""

import sys

import pytest

from tests.support.command import ROOT
from tests.virtual_card.machine import VirtualMachine
from tfrevive.catalog.load import load_catalog
from tfrevive.core.files import remove_tree
from tfrevive.smoke.card_kernels import FAMILIES

RELEASES = list(load_catalog().tools["tensorflow-wheel"])
# Each spoils retargeting in one place. The wheel is then built as usual.
MISTAKES = {
    "no wrapper for CUB": "libraries.version_query = lambda *_: None",
    "a wrong atomic maximum": "ptx._LOOP = ptx._LOOP.replace('max.u64', 'min.u64')",
}
BUILD_WITH_MISTAKE = """
from invoke.main import program
from tfrevive.retarget import libraries, ptx
{}
program.run()
"""


def assert_every_check_passed(installed):
    names = ["virtual card", "card Keras", *(f"card {family}" for family in FAMILIES)]
    statuses = {name: check["status"] for name, check in installed.checks.items()}
    assert statuses == dict.fromkeys(names, "simulated")
    cases = [int(installed.checks[name]["reason"].split()[0]) for name in names[2:]]
    kernels = sum(line.startswith("kernel ") for line in installed.machine.used())
    print(f"\n{installed.report['tensorflow']}: {sum(cases)} cases, on {kernels} kernels")
    assert min(cases) > 80
    assert kernels > 100
    remove_tree(installed.into)


@pytest.mark.parametrize("capability", ["3.5", "3.7"])
def test_official_ptx_gives_the_cpus_results(installer, capability):
    """No retargeting takes part, so this tests the virtual card itself."""
    assert_every_check_passed(installer.install("--route=official-2.2", capability=capability))


@pytest.mark.parametrize("series", ["2.1", "2.0", "1.15", "1.14", "1.13"])
def test_an_older_official_release_gives_the_cpus_results(installer, series):
    installed = installer.install(f"--route=official-{series}", capability="3.5")
    assert installed.report["tensorflow"].startswith(f"{series}.")
    assert_every_check_passed(installed)


@pytest.mark.parametrize("release", RELEASES)
def test_a_retargeted_release_gives_the_cpus_results(installer, release):
    installed = installer.install("--route=cc30-retarget", f"--set=tensorflow={release}")
    assert installed.report["tensorflow"] == f"{release}+retarget.sm30"
    assert_every_check_passed(installed)


def test_an_old_driver_gets_the_code_of_its_own_compiler(installer):
    installed = installer.install(driver="418.226.00")
    assert installed.report["ptx_compiler"] == "418.226.00"
    assert_every_check_passed(installed)


@pytest.mark.parametrize(
    ("mistake", "family"), [("no wrapper for CUB", "where"), ("a wrong atomic maximum", "atomics")]
)
def test_a_mistake_in_retargeting_is_found_on_the_card(installer, mistake, family):
    folder = installer.new_folder()
    script = BUILD_WITH_MISTAKE.format(MISTAKES[mistake])
    build = [sys.executable, "-c", script, "--search-root", ROOT, "build", "--target=cc30-retarget"]
    installer.run(*build, cwd=folder, machine=VirtualMachine(folder / "machine"))

    installed = installer.install(cwd=folder, expect=1)
    print(installed.checks[f"card {family}"]["reason"])
    assert installed.checks[f"card {family}"]["status"] == "failed"
    assert installed.checks["card gathers"]["status"] == "simulated"
    assert "so it is hidden from TensorFlow" in installed.said
    remove_tree(folder)
