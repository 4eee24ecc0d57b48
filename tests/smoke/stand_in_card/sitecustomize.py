"""On PYTHONPATH, this makes a second CPU device stand in for the card. It proves nothing of a GPU.

STAND_IN_FAULTS, such as {"Where": "one element"}, spoils the stand-in's results for those ops.
"""

import contextlib
import json
import os

import check_tensorflow
import numpy
import placing

STAND_IN = "/cpu:1"
faults = json.loads(os.environ.get("STAND_IN_FAULTS", "{}"))


def on_output(spoil):
    def run(compute, inputs):
        first, *others = compute(inputs)
        return [spoil(numpy.array(first)), *others]

    return run


@on_output
def one_element(result):
    middle = result.size // 2
    value = result.flat[middle]
    result.flat[middle] = not value if result.dtype == bool else value + 1
    return result


@on_output
def not_a_number(result):
    result = result.astype("float64")
    result.flat[-1] = numpy.nan
    return result


def on_last_input(spoil):
    def run(compute, inputs):
        inputs[0].flat[-1] = spoil(inputs[0].flat[-1])
        return compute(inputs)

    return run


def raising(name):
    def run(compute, inputs):
        raise getattr(check_tensorflow.v1().errors, name)(None, None, "Raised by the stand-in")

    return run


FAULTS = {
    "one element": one_element,
    "NaN": not_a_number,
    "wrong shape": on_output(lambda result: result[None]),
    "swapped order": on_output(lambda result: result.ravel()[::-1].reshape(result.shape)),
    # The shortest tail that a tile can have is one value.
    "dropped tail": on_last_input(lambda value: not value if value.dtype == bool else 0),
    "doubled tail": on_last_input(lambda value: 2 * value),
    "abort": lambda compute, inputs: os.abort(),
    "error": raising("InternalError"),
    "full": raising("ResourceExhaustedError"),
}


def two_cpus(settings=check_tensorflow.settings):
    config = settings()
    config.device_count["CPU"] = 2
    return config


@contextlib.contextmanager
def placed(kernel, device, really=placing.placed):
    fault = faults.get(kernel.op, faults.get("every op")) if device == STAND_IN else None
    with really(kernel, device) as compute:
        yield (lambda inputs: FAULTS[fault](compute, inputs)) if fault else compute


check_tensorflow.cards = lambda: [STAND_IN]
placing.settings, placing.placed = two_cpus, placed
