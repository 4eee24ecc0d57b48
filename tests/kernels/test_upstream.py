"""TensorFlow's own kernel tests, with retargeted releases on a virtual 3.0 card.

A test counts only if it passes on the CPU with the same wheel, since the tests are of a later
release. Each of those that fails on the card must be traced in card_only_failures.toml.
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import tomli

from tests.kernels.upstream import kernel_tests, run_file
from tfrevive.core.files import remove_tree
from tfrevive.machine.resources import usable_cores

# These test TensorFlow's own GPU code, and enough of each passes on the CPU with 2.2.
FOLDERS = {
    "array_ops": (
        "cast_op concat_op depthtospace_op diag_op gather_nd_op gather_op inplace_ops"
        " one_hot_op pad_op reverse_sequence_op scatter_nd_ops slice_op"
        " split_op where_op"
    ),
    "math_ops": (
        "argmax_op bucketize_op clip_ops cwise_ops_unary in_topk_op reduction_ops"
        " segment_reduction_ops transpose_op"
    ),
    "nn_ops": "conv2d_transpose morphological_ops pooling_ops relu_op softmax_op xent_op",
    "data_structures": "dynamic_partition_op",
    "random": "multinomial_op",
}
FILES = [f"{folder}/{name}" for folder, names in FOLDERS.items() for name in names.split()]
TRACED = tomli.loads(Path(__file__).with_name("card_only_failures.toml").read_text())["failure"]
SIGNS = {
    (release, it["file"], test): it["sign"]
    for it in TRACED
    for release in it["releases"]
    for test in it["tests"]
}


def run(installed, file, wanted=None, **variables):
    variables["LD_LIBRARY_PATH"] = str(installed.machine.folder)
    return run_file(installed.into, f"{file}_test.py", variables, wanted)


@pytest.fixture(scope="module", params=["2.10.1", "2.6.2", "2.2.3"])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def outcomes(installer, release):
    """For each file, those of the tests that count. Each is worked out ahead, on a free core."""
    installed = installer.install("--route=cc30-retarget", f"--set=tensorflow={release}")
    installed.machine.used()

    def on_card(file):
        on_cpu = run(installed, file, CUDA_VISIBLE_DEVICES="")
        return run(installed, file, [test for test, it in on_cpu.items() if it.status == "passed"])

    kernel_tests()
    with ThreadPoolExecutor(usable_cores()) as pool:
        futures = {file: pool.submit(on_card, file) for file in FILES}
        yield futures
    statuses = [it.status for future in futures.values() for it in future.result().values()]
    counts = {status: statuses.count(status) for status in sorted(set(statuses))}
    kernels = sum(line.startswith("kernel ") for line in installed.machine.used())
    print(f"\n{release}: {len(FILES)} files, on {kernels} kernels: {counts}")
    # Left to themselves, the tests of an old release would keep to the CPU.
    assert kernels > 500
    remove_tree(installed.into)


@pytest.fixture(scope="module")
def official(installer):
    return installer.install("--route=official-2.2", capability="3.5")


@pytest.mark.parametrize("file", FILES)
def test_what_passes_on_the_cpu_passes_on_the_card(request, outcomes, release, file):
    ours = outcomes[file].result()
    assert sum(it.status == "passed" for it in ours.values()) >= 3
    failed = {test: it for test, it in ours.items() if it.status in ("failed", "crashed")}
    assert {test: it for test, it in failed.items() if (release, file, test) not in SIGNS} == {}
    alike = [ours]
    # Only its official wheel has PTX that the virtual card can run.
    if failed and release == "2.2.3":
        # All of them, since what one test leaves in memory can matter to the next.
        alike.append(run(request.getfixturevalue("official"), file, list(ours)))
    for test in failed:
        assert all(SIGNS[release, file, test] in some[test].detail for some in alike), test
