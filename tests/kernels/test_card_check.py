"""The whole card check of `install`, on the virtual card, for each wheel whose PTX it can run."""

import re
import sys

import pytest

from tests.integration.bridge.building import translated
from tests.integration.bridge.calls import called_by
from tests.support.command import ROOT, call
from tests.support.needs import program
from tests.virtual_card.machine import VirtualMachine
from tfrevive.catalog.load import load_catalog
from tfrevive.core.files import remove_tree
from tfrevive.retarget.bridging import SPANS, same_functions
from tfrevive.smoke.card_kernels import BRIDGE_FAMILIES, FAMILIES

RELEASES = list(load_catalog().tools["tensorflow-wheel"])
# Each spoils retargeting in one place. The wheel is then built as usual.
MISTAKES = {
    "no wrapper for CUB": ("2.2", "libraries.version_query = lambda *_: None"),
    "the true PTX version across the bridge": (
        "2.10",
        "right = making.build_bridge\n"
        "making.build_bridge = lambda gcc, stubs, ptx, *rest: right(gcc, stubs, 30, *rest)",
    ),
    "a wrong atomic maximum": (
        "2.2",
        "right = ptx._replacement\n"
        "ptx._replacement = lambda *it: [s.replace('max.u64', 'min.u64') for s in right(*it)]",
    ),
}
# The functions that some release calls and that the bridge refuses: cuBLASLt's products, which are
# off unless TF_USE_CUBLASLT is set; what only NCCL uses; and what only unused code in 2.6 names.
REFUSED = re.compile(
    r"cublasLtMat\w+|cuda(FuncSetAttribute|LaunchCooperativeKernelMultiDevice|PointerGetAttributes)"
    r"|cudaMemcpy(From|To)Array(_ptds)?|__cuda(UnregisterBinaryUtil|RegisterLinked\w+)|cublasNrm2Ex"
)
BUILD_WITH_MISTAKE = """
from invoke.main import program
from tfrevive.retarget import libraries, making, ptx
{}
program.run()
"""


def assert_every_call_has_a_way(into):
    """Each function that its code calls is forwarded, translated, or known to be refused."""
    (tensorflow,) = into.glob("venv/lib/*/site-packages/tensorflow")
    called = called_by(it for it in tensorflow.rglob("*.so*") if it.stat().st_size > 10**6)
    bridged = {name for name in called if any(span.has(name) for span in SPANS)}
    assert len(bridged) > 350
    others = bridged - same_functions() - translated()
    assert {name for name in others if not REFUSED.fullmatch(name)} == set()
    direct = [
        file
        for name in ("dnn.so.8", "fft.so.10", "rand.so.10")
        for file in into.glob(f"tools/*/lib/libcu{name}")
    ]
    exported = call(program("nm"), "-D", *direct, cwd=into).stdout
    assert {name for name in called - bridged if f" {name}@" not in exported} == set()


def assert_every_check_passed(installed):
    is_bridged = installed.report["cuda"] == "10.2"
    if is_bridged:
        assert_every_call_has_a_way(installed.into)
    families = [*FAMILIES, *(BRIDGE_FAMILIES if is_bridged else ())]
    names = ["virtual card", "card Keras", *(f"card {family}" for family in families)]
    statuses = {name: check["status"] for name, check in installed.checks.items()}
    assert statuses == dict.fromkeys(names, "simulated")
    cases = [int(installed.checks[name]["reason"].split()[0]) for name in names[2:]]
    kernels = sum(line.startswith("kernel ") for line in installed.machine.used())
    print(f"\n{installed.report['tensorflow']}: {sum(cases)} cases, on {kernels} kernels")
    assert min(cases[: len(FAMILIES)]) > 80
    assert min(cases) >= 20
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


@pytest.mark.parametrize(("driver", "release"), [("418.226.00", "2.2.3"), ("440.100", "2.10.1")])
def test_an_old_driver_gets_the_code_of_its_own_compiler(installer, driver, release):
    installed = installer.install(driver=driver)
    assert installed.report["ptx_compiler"] == driver
    assert installed.report["tensorflow"].startswith(release)
    assert ("With a newer driver" in installed.said) == (release == "2.2.3")
    assert_every_check_passed(installed)


@pytest.mark.parametrize(
    ("mistake", "family"),
    [
        ("no wrapper for CUB", "where"),
        ("the true PTX version across the bridge", "where"),
        ("a wrong atomic maximum", "atomics"),
    ],
)
def test_a_mistake_in_retargeting_is_found_on_the_card(installer, mistake, family):
    folder, (release, spoiling) = installer.new_folder(), MISTAKES[mistake]
    build = [sys.executable, "-c", BUILD_WITH_MISTAKE.format(spoiling), "--search-root", ROOT]
    build += ["build", "--target=cc30-retarget", f"--set=tensorflow={release}"]
    installer.run(*build, cwd=folder, machine=VirtualMachine(folder / "machine"))

    installed = installer.install(cwd=folder, expect=1)
    print(installed.checks[f"card {family}"]["reason"])
    assert installed.checks[f"card {family}"]["status"] == "failed"
    assert installed.checks["card gathers"]["status"] == "simulated"
    assert "so it is hidden from TensorFlow" in installed.said
    remove_tree(folder)
