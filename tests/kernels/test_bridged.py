"""What users do with the two first routes, on the virtual card. Nothing may abort, or be wrong."""

import math
import re

import pytest

from tests.integration.bridge.running import outcomes_of
from tests.integration.using import assert_it_trains
from tests.support.command import INVOKE, call
from tests.support.machines import CORE_2, profile
from tests.virtual_card.machine import Card, VirtualMachine
from tfrevive.core.files import remove_tree


@pytest.fixture(scope="module", params=["2.10", "2.6"])
def installed(request, installer):
    flags = ["--cpu=nehalem", "--gpu=3.0"] if request.param == "2.6" else []
    done = installer.install(*flags)
    assert done.report["tensorflow"].startswith(f"{request.param}.")
    yield done
    remove_tree(done.into)


def is_2_10(installed):
    return installed.report["tensorflow"].startswith("2.10.")


def both_ways(installed, name):
    """On the card, and on the CPU."""
    ways = ([], ["CUDA_VISIBLE_DEVICES="])
    return [outcomes_of(installed.into, installed.machine, [name], *way)[0] for way in ways]


@pytest.mark.parametrize(("name", "tolerance"), [("course_cnn", 1e-4), ("mixed_precision", 2e-3)])
def test_a_model_has_the_cpus_losses(installed, name, tolerance):
    on_card, on_cpu = both_ways(installed, name)
    assert (on_card["device"], on_cpu["device"]) == ("GPU:0", "CPU:0")
    assert on_card["losses"] == pytest.approx(on_cpu["losses"], rel=tolerance)
    assert on_card["losses"][-1] < on_card["losses"][0]


@pytest.mark.parametrize("name", ["bfloat16", "generator", "profiler"])
def test_it_gives_the_cpus_values(installed, name):
    on_card, on_cpu = both_ways(installed, name)
    assert isinstance(on_card, list)
    assert on_card == on_cpu


def test_kernels_that_are_made_while_it_runs_need_no_toolkit(installed):
    on_card, on_cpu = both_ways(installed, "rare_types")
    assert [values for _, values in on_card] == [values for _, values in on_cpu]
    # 2.6 makes none, and leaves these types to the CPU.
    assert {device for device, _ in on_card[:4]} == {"GPU:0" if is_2_10(installed) else "CPU:0"}


def test_only_a_kernel_that_needs_a_larger_stack_is_given_one(installed):
    installed.machine.used()
    outcomes_of(installed.into, installed.machine, ["small_fit"])
    assert not any("stack" in line for line in installed.machine.used() if " of " in line)
    (losses,) = outcomes_of(installed.into, installed.machine, ["long_half_sum"])
    assert losses == pytest.approx([math.log(20000)] * 3, rel=1e-3)
    assert ("a stack of 8192 bytes" in installed.machine.used()) != is_2_10(installed)


def test_xla_and_cublaslt_are_python_errors_and_the_card_works_afterwards(installed):
    def outcomes(name, *variables):
        failure, after = outcomes_of(
            installed.into, installed.machine, [name, "bfloat16"], *variables
        )
        assert isinstance(after, list)
        return failure

    if not is_2_10(installed):
        assert re.match("UnimplementedError: Could not find compiler", outcomes("xla"))
        return
    for way in (["xla"], ["xla_optimizer"], ["small_fit", "TF_XLA_FLAGS=--tf_xla_auto_jit=2"]):
        assert "XLA cannot use a 3.0 card" in outcomes(*way)
    assert "cublasLtMatrixLayoutCreate" in outcomes("small_fit", "TF_USE_CUBLASLT=1")


def test_two_cards_train_together_and_nccl_is_a_python_error(installed, tmp_path):
    machine = VirtualMachine(tmp_path / "machine", Card("3.0"), Card("3.0"))
    alone, together, nccl = outcomes_of(
        installed.into, machine, ["small_fit", "mirrored", "mirrored_with_nccl"]
    )
    assert together == {"losses": pytest.approx(alone["losses"], rel=1e-4), "replicas": 2}
    assert "NCCL has no code for a 3.0 card" in nccl
    (workers,) = outcomes_of(installed.into, machine, ["workers_with_nccl"])
    assert workers == pytest.approx(alone["losses"], rel=1e-4)
    (collective,) = outcomes_of(installed.into, machine, ["collective_with_nccl"])
    assert re.match("InternalError: .*NCCL", collective, re.DOTALL)


def test_a_fast_machine_converts_for_one_without_avx(installer):
    """The bundle is installed with no network and an empty cache, and trains on an old CPU."""
    folder = installer.new_folder()
    machine = VirtualMachine(folder / "machine", Card("3.0"))
    slow = profile(folder, "Quadro K600", CORE_2)
    installer.run(*INVOKE, "bundle", f"--profile={slow}", "--to=b.tar", cwd=folder, machine=machine)
    call("tar", "xf", "b.tar", cwd=folder)
    offline = ["unshare", "--map-root-user", "--net", "sh", "b/install.sh", folder / "env"]
    said = call(*offline, cwd=folder, env=machine.variables, timeout=3000).stdout
    assert re.search(r"^passed +import +TensorFlow 2\.6\.2\.", said, re.M)
    assert re.search(r"^simulated +card products", said, re.M)
    assert_it_trains(folder / "env", cpu="Nehalem")
    remove_tree(folder)
