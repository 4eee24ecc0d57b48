"""Puts a kernel on one device, in such a way that TensorFlow cannot do the work elsewhere."""

from contextlib import contextmanager
from typing import Any, Callable, Iterator, List

from cases import Kernel
from check_tensorflow import CPU, settings, v1

Runner = Callable[[List[Any]], List[Any]]
_NO_KERNEL = ("Could not satisfy explicit device specification", "No OpKernel was registered")


class Unavailable(Exception):
    """This release cannot run the kernel there, which says nothing against the card."""


def without_optimisers() -> Any:
    config = settings()
    options = config.graph_options.optimizer_options
    options.opt_level, options.global_jit_level = options.L0, options.OFF
    rewrites = config.graph_options.rewrite_options
    # Which optimisers there are depends on the release.
    for field in rewrites.DESCRIPTOR.fields:
        if field.enum_type and field.enum_type.name == "Toggle":
            setattr(rewrites, field.name, rewrites.OFF)
        elif field.name in ("disable_meta_optimizer", "disable_model_pruning"):
            setattr(rewrites, field.name, True)
    return config


@contextmanager
def placed(kernel: Kernel, device: str) -> Iterator[Runner]:
    """Gives a function from inputs to outputs. No kernel runs until that is called."""
    tf = v1()
    with tf.Graph().as_default() as graph:
        with tf.device(CPU):
            examples = kernel.inputs(kernel.shapes[0])
            slots = [tf.placeholder(array.dtype, [None] * array.ndim) for array in examples]
            nothing = tf.no_op()
        with tf.device(device):
            outputs = _build(kernel, slots)
        if not any(kernel.op in op.type for op in graph.get_operations()):
            raise Unavailable("not in this release")
    with tf.Session(graph=graph, config=without_optimisers()) as session:
        try:
            # The first run places the whole graph.
            session.run(nothing)
        except tf.errors.InvalidArgumentError as error:
            if any(words in error.message for words in _NO_KERNEL):
                side = "the CPU" if device == CPU else "the card"
                raise Unavailable(f"no kernel for {side} in this release") from None
            raise
        yield lambda inputs: session.run(outputs, dict(zip(slots, inputs)))


def _build(kernel: Kernel, slots: List[Any]) -> List[Any]:
    try:
        built = kernel.build(v1(), *slots)
    except TypeError as error:
        if "not in list of allowed values" in str(error) or "does not match" in str(error):
            raise Unavailable("not in this release") from None
        raise
    return list(built) if isinstance(built, (list, tuple)) else [built]
