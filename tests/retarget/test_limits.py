from dataclasses import replace

import pytest

from tfrevive.retarget.cubin import Cubin, Kernel, differences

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
        ({"frames": {"k": 136, "$k$sum": 144}}, "larger stack frames"),
        ({"frames": {"k": 136, "$k$other": 8}}, "larger stack frames"),
        ({"launch_bounds": ()}, "launch bounds"),
        ({"parameters": frozenset()}, "parameters"),
    ],
)
def test_a_kernel_that_a_caller_could_not_launch_as_before(change, words):
    (fault,) = differences(replace(NEW, kernels={"k": replace(KERNEL, **change)}), ORIGINAL)
    assert words in fault


@pytest.mark.parametrize(
    "change",
    [{"kernels": {}}, {"variables": {}}, {"variables": {"table": 4}}, {"architecture": 35}],
)
def test_a_module_that_lacks_what_the_host_looks_for(change):
    assert len([*differences(replace(NEW, **change), ORIGINAL)]) == 1
