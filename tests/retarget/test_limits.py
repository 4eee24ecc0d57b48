from dataclasses import replace

import pytest

from tfrevive.retarget.cubin import Cubin, Kernel, deeper_stacks, differences

KERNEL = Kernel(
    registers=63,
    shared_bytes=1024,
    stack_bytes=None,
    frames={"k": 136, "$k$sum": 112},
    launch_bounds=(b"1024",),
    parameters=frozenset({b"first"}),
)
ORIGINAL = Cubin(35, {"k": replace(KERNEL, registers=200)}, {"table": 8})
NEW = Cubin(30, {"k": KERNEL}, {"table": 8})


def test_a_kernel_that_asks_for_less_is_accepted():
    smaller = replace(KERNEL, shared_bytes=0, frames={"k": 136, "$k$sum": 48})
    assert not [*differences(NEW, ORIGINAL)]
    assert not [*differences(replace(NEW, kernels={"k": smaller}), ORIGINAL)]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"registers": 64}, "64 registers"),
        ({"registers": None}, "registers"),
        ({"shared_bytes": 1025}, "shared memory"),
        ({"stack_bytes": 600_000}, "local memory"),
        ({"launch_bounds": ()}, "launch bounds"),
        ({"parameters": frozenset()}, "parameters"),
    ],
)
def test_a_kernel_that_a_caller_could_not_launch_as_before(change, words):
    (fault,) = differences(replace(NEW, kernels={"k": replace(KERNEL, **change)}), ORIGINAL)
    assert words in fault


@pytest.mark.parametrize(
    ("growth", "stacks"), [(0.5, {}), (1, {}), (1.1, {"k": 2048}), (7, {"k": 7168})]
)
def test_a_kernel_with_larger_frames_gets_the_stack_to_recurse_as_deep(growth, stacks):
    frames = {**KERNEL.frames, "$k$sum": int(growth * KERNEL.frames["$k$sum"])}
    new = replace(NEW, kernels={"k": replace(KERNEL, frames=frames)})
    assert deeper_stacks(new, ORIGINAL) == stacks


@pytest.mark.parametrize(
    "change",
    [{"kernels": {}}, {"variables": {}}, {"variables": {"table": 4}}, {"architecture": 35}],
)
def test_a_module_that_lacks_what_the_host_looks_for(change):
    assert len([*differences(replace(NEW, **change), ORIGINAL)]) == 1
