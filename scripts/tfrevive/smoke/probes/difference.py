"""Says how a card's outputs differ from the CPU's."""

from typing import Any, Optional, Sequence

import numpy


def difference(got: Sequence[Any], wanted: Sequence[Any], tolerance: float) -> Optional[str]:
    """A sentence on the first output that is wrong, or None if all are right."""
    for number, (ours, theirs) in enumerate(zip(got, wanted)):
        fault = _fault(numpy.asarray(ours), numpy.asarray(theirs), tolerance)
        if fault:
            return f"in output {number}, {fault}" if len(wanted) > 1 else fault
    return None


def _fault(got: Any, wanted: Any, tolerance: float) -> Optional[str]:
    if got.shape != wanted.shape:
        return f"the result has shape {list(got.shape)} instead of {list(wanted.shape)}."
    if tolerance:
        # Written this way round so that NaN fails.
        with numpy.errstate(all="ignore"):
            wrong = ~(abs(got - wanted) <= tolerance * numpy.maximum(1, abs(wanted)))
    else:
        wrong = got != wanted
    places = numpy.flatnonzero(wrong)
    if not places.size:
        return None
    first = places[0]
    ours, theirs = got.flat[first].item(), wanted.flat[first].item()
    if not got.shape:
        return f"the result is {ours} instead of {theirs}."
    index = [int(place) for place in numpy.unravel_index(first, got.shape)]
    return f"{places.size} of {got.size} values wrong; {index} is {ours} instead of {theirs}."
