"""The work that is done on the card. Each function runs in a process apart from pytest's."""

import re
from contextlib import ExitStack
from typing import NamedTuple

from tests.integration.card.driver import Memory, find_kernel, loaded, run
from tests.integration.card.launches import launch_for
from tfrevive.retarget.ptx import rewrite

LOAD, MAXIMUM = "ld.global.nc", "atom.global.max.u64"
_KERNEL = re.compile(r"\.entry (\w+)(\([^{]*)\{(.*?)(?=\.entry |\.func |\Z)", re.DOTALL)


def rewritten(ptx):
    return rewrite(ptx, "a module")[0]


def unfused(ptx):
    """PTX leaves it to the compiler whether to fuse a product with a sum. No rule does."""
    return re.sub(rb"\b(add|sub|mul)\.f16", rb"\1.rn.f16", ptx)


def with_wrong_loads(ptx):
    """Each cached load gives zero, which as an index is never out of bounds."""
    zeros = rb"\g<0>\n.global .align 16 .b8 only_zeros[16];"
    ptx = re.sub(rb"\.address_size 64", zeros, ptx)
    return rewritten(re.sub(rb"(ld\.global\.nc\.[^[;]+)\[[^]]+\]", rb"\1[only_zeros]", ptx))


def with_wrong_maximum(ptx):
    return rewritten(ptx).replace(b"max.u64 %revive", b"min.u64 %revive")


WRONG = {LOAD: with_wrong_loads, MAXIMUM: with_wrong_maximum}


def load_both(file):
    """Returns the number of kernels, each of which the driver has found in both forms."""
    ptx = file.read_bytes()
    names = re.findall(r"\.entry (\w+)", ptx.decode())
    for form in (ptx, rewritten(ptx)):
        with loaded(form) as module:
            for name in names:
                find_kernel(module, name)
    return len(names)


def run_once(ptx, name, launch):
    with loaded(ptx) as module:
        return run(module, name, launch)


class Compared(NamedTuple):
    name: str
    rules: list[str]
    faults: list[str]


def launchable(ptx):
    """The kernels that have both a rewritten instruction and a recipe."""
    for name, header, body in _KERNEL.findall(ptx.decode()):
        rules = [rule for rule in WRONG if rule in body]
        if rules and (launch := launch_for(name, header)):
            yield name, rules, launch


def compare_kernels(file):
    ptx, results = file.read_bytes(), []
    with ExitStack() as stack:
        modules = {}

        def after(change, name, launch):
            if change not in modules:
                modules[change] = stack.enter_context(loaded(change(ptx)))
            return run(modules[change], name, launch)

        for name, rules, launch in launchable(ptx):
            original, faults = after(unfused, name, launch), []
            if original == [it for it in launch.arguments if isinstance(it, Memory)]:
                faults.append("it wrote nothing")
            if after(rewritten, name, launch) != original:
                faults.append("the rewritten kernel gives other bytes")
            unseen = (rule for rule in rules if after(WRONG[rule], name, launch) == original)
            faults += (f"a wrong {rule} goes unnoticed" for rule in unseen)
            results.append(Compared(name, rules, faults))
    return results
