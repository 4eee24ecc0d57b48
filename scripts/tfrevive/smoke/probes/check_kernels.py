"""Compares families of kernels on the card with the CPU. A check's detail is a Tally, as JSON.

It stops after a family that fails, since a CUDA error spoils all later work in the process.
"""

import json
import os
import sys
import traceback
from typing import Any, Callable, Dict, Iterator, List, Optional

import cases_elementwise
import cases_indexing
import cases_layers
import cases_libraries
import cases_ordering
import cases_reducing
import check_tensorflow
from cases import Kernel, Shape
from check_tensorflow import CPU, v1
from difference import difference
from harness import record
from placing import Runner, Unavailable, placed

FAMILIES: Dict[str, Callable[[], Iterator[Kernel]]] = {
    "reductions": cases_reducing.reductions,
    "where": cases_ordering.where,
    "top_k": cases_ordering.top_k,
    "sorting": cases_ordering.sorting,
    "scans": cases_reducing.scans,
    "histograms": cases_reducing.histograms,
    "gathers": cases_indexing.gathers,
    "scatters": cases_indexing.scatters,
    "atomics": cases_indexing.atomics,
    "pooling": cases_layers.pooling,
    "batch norm": cases_layers.batch_norm,
    "elementwise": cases_elementwise.elementwise,
    "FFT": cases_libraries.fft,
    "Cholesky": cases_libraries.cholesky,
    "sparse": cases_libraries.sparse,
    "products": cases_libraries.products,
}


class Tally:
    def __init__(self) -> None:
        self.ran = 0
        self.wrong: Dict[str, List[str]] = {}
        """For each kernel, what was wrong in each case that failed."""
        self.left_out: Dict[str, str] = {}
        """For each kernel, why some or all of its cases did not run."""

    def count(self, kernel: Kernel, shape: Shape, fault: Optional[str]) -> None:
        self.ran += 1
        if fault:
            self.wrong.setdefault(kernel.title, []).append(f"{list(shape)}: {fault}")
            # The summary has only each kernel's first, and a crash would lose them all.
            print(f"Wrong: {fault}", file=sys.stderr, flush=True)


def try_family(name: str) -> Tally:
    tally = Tally()
    for card in check_tensorflow.cards():
        for kernel in FAMILIES[name]():
            try:
                _try_kernel(kernel, card, tally)
            except Unavailable as reason:
                tally.left_out[kernel.title] = str(reason)
            except v1().errors.OpError as error:
                # After a CUDA error, not even a session can be made.
                tally.count(kernel, kernel.shapes[0], _summary(error))
    return tally


def _try_kernel(kernel: Kernel, card: str, tally: Tally) -> None:
    with placed(kernel, card) as on_card, placed(kernel, CPU) as on_cpu:
        for shape in kernel.shapes:
            # If the process dies, the last of these lines names the case.
            print(f"Case: {kernel.title} {list(shape)}", file=sys.stderr, flush=True)
            fault = _fault(on_card, on_cpu, kernel.inputs(shape), kernel)
            tally.count(kernel, shape, fault)


def _fault(on_card: Runner, on_cpu: Runner, inputs: List[Any], kernel: Kernel) -> Optional[str]:
    errors = v1().errors
    try:
        # A kernel on the CPU could work in the very memory that it is fed.
        wanted = on_cpu([array.copy() for array in inputs])
    except errors.OpError:
        traceback.print_exc()
        raise Unavailable("the CPU gave no result to compare with") from None
    try:
        return difference(on_card(inputs), wanted, kernel.tolerance)
    except errors.UnimplementedError:
        raise Unavailable("no kernel for the card in this release") from None
    except errors.ResourceExhaustedError:
        raise Unavailable("the card ran out of memory") from None
    except errors.OpError as error:
        if kernel.may_refuse and "blas" in error.message.lower():
            raise Unavailable("cuBLAS refuses it on this card") from None
        return _summary(error)


def _summary(error: Exception) -> str:
    lines = [line.strip() for line in str(getattr(error, "message", error)).splitlines()]
    # TensorFlow may put a count of the errors, and a traceback, before the cause.
    numbered = [line for line in lines if line.startswith("(0) ")]
    return f"{type(error).__name__}: {[*numbered, *lines, ''][0][:300]}"


def main() -> None:
    results, *names = sys.argv[1:]
    for name in names:
        tally = try_family(name)
        record(results, name, not tally.wrong, json.dumps(vars(tally)))
        if tally.wrong:
            break
    # After a CUDA error TensorFlow can abort as it shuts down, and the wrong family be blamed.
    os._exit(0)


if __name__ == "__main__":
    main()
