"""Runs one file of TensorFlow's own tests, in an environment's Python.

Usage: upstream_runner.py FILE RESULTS [WANTED]. WANTED is a JSON list of tests, and by default all
run. Before and after each test, a line of JSON is added to RESULTS. So a crash names its test.

The files are those of 2.14.1, the only source that can be had, and the wheels are older. This
script bridges the renamings in between. A test that needs more fails on the CPU too.
"""

import faulthandler
import importlib
import inspect
import json
import os
import runpy
import sys
import types
import unittest

from absl import flags
from tensorflow.python import kernel_tests
from tensorflow.python.framework import test_util
from tensorflow.python.platform import test as tf_test

SECONDS_FOR_A_TEST = 300
# Modules that were later split off, and the module that had their content before.
SPLIT_FROM = {
    "framework.indexed_slices": "framework.ops",
    "framework.tensor": "framework.ops",
    "framework.tensor_conversion": "framework.ops",
    "ops.array_ops_stack": "ops.array_ops",
    "ops.cond": "ops.control_flow_ops",
    "ops.control_flow_assert": "ops.control_flow_ops",
    "ops.ref_variable": "ops.variables",
    "ops.variable_v1": "ops.variables",
    "ops.while_loop": "ops.control_flow_ops",
}
# They concern parts of TensorFlow that the old releases do not have.
LATER_DECORATORS = (
    *("disable_asan", "disable_msan", "disable_tsan", "disable_ubsan", "disable_tfrt"),
    *("disable_xla", "disable_mlir_bridge", "no_xla_auto_jit", "with_eager_op_as_function"),
    *("run_without_tensor_float_32", "run_all_without_tensor_float_32"),
)


def unless_it_asks(pred, skip_message):
    return unittest.skipIf(pred(), skip_message)


def bridge_renamings(file):
    kernel_tests.__path__.append(os.path.dirname(os.path.dirname(file)))
    vars(tf_test).setdefault("disable_with_predicate", unless_it_asks)
    for new, old in SPLIT_FROM.items():
        name = f"tensorflow.python.{new}"
        try:
            importlib.import_module(name)
        except ImportError:
            module = sys.modules[name] = importlib.import_module(f"tensorflow.python.{old}")
            package, _, last = name.rpartition(".")
            setattr(sys.modules[package], last, module)
    for name in LATER_DECORATORS:
        if not hasattr(test_util, name):
            setattr(test_util, name, lambda it=None, **_: it if callable(it) else lambda f: f)


def use_the_card_by_default():
    """The files count on that. Up to 2.4, a test's session is for the CPU unless it asks."""
    for name in ("session", "cached_session", "test_session"):
        function = inspect.unwrap(getattr(test_util.TensorFlowTestCase, name))
        parameters = list(inspect.signature(function).parameters.values())[1:]
        function.__defaults__ = tuple(it.name == "use_gpu" or it.default for it in parameters)


def found_in(file):
    # Some files make their tests only when they are the main program.
    tf_test.main = lambda: None
    module = types.ModuleType("upstream")
    vars(module).update(runpy.run_path(file, run_name="__main__"))
    for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
        for test in suite:
            if test._testMethodName != "test_session":
                yield f"{type(test).__name__}.{test._testMethodName}", test


def main(file, results, wanted=None):
    def record(name, outcome, detail=""):
        with open(results, "a") as stream:
            print(json.dumps([name, outcome, detail]), file=stream)

    flags.FLAGS.mark_as_parsed()
    bridge_renamings(file)
    use_the_card_by_default()
    tests = dict(found_in(file))
    if wanted:
        with open(wanted) as stream:
            tests = {name: tests[name] for name in json.load(stream)}
    for name in tests:
        record(name, "waiting")
    for name, test in tests.items():
        record(name, "crashed")
        faulthandler.dump_traceback_later(SECONDS_FOR_A_TEST, exit=True)
        result = unittest.TestResult()
        unittest.TestSuite([test]).run(result)
        problems = [text for _, text in result.errors + result.failures]
        outcome = "failed" if problems else "skipped" if result.skipped else "passed"
        record(name, outcome, "".join(problems[:1]))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
