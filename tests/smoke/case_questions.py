"""Questions about the cases, asked in a wheel's own Python. Each prints its answer as JSON."""

import json
import os
import sys

import cases_indexing
import cases_layers
import check_kernels
import numpy
import placing
from check_tensorflow import CPU, cards, v1
from difference import difference

FAMILIES = {name: check_kernels.FAMILIES[name] for name in json.loads(os.environ["FAMILIES"])}
KERNELS = [kernel for family in FAMILIES.values() for kernel in family()]


def unplaced():
    """The kernels that TensorFlow will not put on the card."""
    refused = set()
    for kernel in KERNELS:
        try:
            with placing.placed(kernel, cards()[0]):
                pass
        except placing.Unavailable:
            refused.add(f"{kernel.op} {kernel.dtype}")
    return sorted(refused)


def _registered(op):
    """The GPU kernels that suit an op's types."""
    from tensorflow.python.framework import kernels

    return [
        each
        for each in kernels.get_registered_kernels_for_op(op.type).kernel
        if each.device_type == "GPU"
        and all(
            op.node_def.attr[c.name].type in c.allowed_values.list.type for c in each.constraint
        )
    ]


def on_the_host():
    """Kernels that are a GPU's in name only. An int32 sum is one, and is added as a control."""
    tf, found = v1(), set()
    for kernel in [*KERNELS, KERNELS[0]._replace(dtype="int32")]:
        with tf.Graph().as_default() as graph:
            arrays = kernel.inputs(kernel.shapes[0])
            kernel.build(tf, *[tf.placeholder(array.dtype, array.shape) for array in arrays])
        for op in graph.get_operations():
            results = {output.name for output in op.op_def.output_arg}
            if kernel.op in op.type and all(
                results & set(each.host_memory_arg) for each in _registered(op)
            ):
                found.add(f"{kernel.op} {kernel.dtype}")
    return sorted(found)


def caught():
    """For each fault and family, the cases that were found wrong, and those that ran."""
    import sitecustomize

    answer = {}
    for fault in sys.argv[2:]:
        sitecustomize.faults["every op"] = fault
        every = 1 if fault == "dropped tail" else 25
        for name, family in FAMILIES.items():
            kernels = [kernel._replace(shapes=kernel.shapes[::every]) for kernel in family()]
            check_kernels.FAMILIES[name] = kernels.copy
            tally = check_kernels.try_family(name)
            wrong = sum(map(len, tally.wrong.values()))
            answer.setdefault(fault, {})[name] = [wrong, tally.ran]
    return answer


def _batch_norm(x, scale, offset, *more):
    """By the textbook. `more` is nothing, or the slopes, or a mean and a variance."""
    axes = (0, 1, 2)
    mean, variance = more if len(more) == 2 else (x.mean(axes), x.var(axes))
    spread = numpy.sqrt(variance + 0.001)
    unit = (x - mean) / spread
    if len(more) == 1:
        (dy,) = more
        dx = scale / spread * (dy - dy.mean(axes) - unit * (dy * unit).mean(axes))
        return [dx, (dy * unit).sum(axes), dy.sum(axes)]
    return [unit * scale + offset, mean, x.var(axes, ddof=1)]


def _first_best(logits):
    return numpy.stack([logits.argmax(1)] * 2, 1)


def unlike_numpy():
    """Two CPU devices round alike and draw alike, so these cases need another witness."""
    references = [(kernel, _batch_norm) for kernel in cases_layers.batch_norm()]
    for kernel in KERNELS:
        if kernel.variant == "one possible class":
            references.append((kernel, lambda x: [_first_best(x)]))
        elif kernel.variant == "tied classes":
            references.append((kernel, lambda x: [_first_best(x) % cases_indexing.PERIOD]))
    faults = []
    for kernel, reference in references:
        with placing.placed(kernel, CPU) as compute:
            for shape in kernel.shapes:
                inputs = kernel.inputs(shape)
                wanted = reference(*[array.astype("float64") for array in inputs])
                # Most of the tolerance must be left for the card's own rounding.
                faults.append(difference(compute(inputs), wanted, kernel.tolerance / 4))
    return {"compared": len(faults), "faults": [fault for fault in faults if fault]}


def least_noise():
    """Among the numbers that a card draws for the largest Multinomial with one possible class."""
    tf = v1()
    shapes = [kernel.shapes[0] for kernel in KERNELS if kernel.variant == "one possible class"]
    most = max(2 * rows * classes for rows, classes in shapes)
    with tf.Graph().as_default(), tf.Session() as session:
        return float(session.run(tf.random_uniform([most], seed=cases_indexing.SEED)).min())


if __name__ == "__main__":
    print("Answer:", json.dumps(globals()[sys.argv[1]]()))
