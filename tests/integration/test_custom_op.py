"""Each 3.0 target's own GCC, sysroot and Python, against the official wheel of its release."""

import json
from pathlib import Path

import pytest

from tests.integration.parts import official_wheel
from tests.integration.providing import install
from tests.support.command import call
from tests.support.needs import long
from tests.support.plans import plan_for
from tfrevive.catalog.load import load_catalog
from tfrevive.core.process import run
from tfrevive.runtime.environment import temporary_environment
from tfrevive.toolchain.extension import copy_headers
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.subject import find_subject

FLAGS = """
import json, tensorflow as tf
print(json.dumps([tf.sysconfig.get_compile_flags(), tf.sysconfig.get_link_flags()]))
"""
USE = """
import json, tensorflow as tf
tf.compat.v1.enable_eager_execution()
squared = tf.load_op_library("./op.so").matrix_squared
results = [value.numpy().tolist() for value in squared([[1, 2], [3, 4]])]
try:
    squared([[1, 2]])
except tf.errors.InvalidArgumentError as error:
    print(json.dumps([tf.__version__, *results, error.message.partition(" [Op:")[0]]))
"""


@pytest.mark.parametrize(
    ("name", "version", "python"),
    [
        ("cc30", "2.3.2", [3, 8]),
        long("cc30-tf2.1", "2.1.3", [3, 7]),
        long("cc30-tf1.15", "1.15.5", [3, 7]),
    ],
)
def test_an_op_compiles_loads_and_computes(cache, tmp_path, name, version, python):
    plan = plan_for(name)
    install(plan.target.tools["host-gcc"], plan.target.tools["python"], cwd=tmp_path)
    subject = find_subject(load_catalog(), official_wheel(version), name, [], tmp_path)
    with temporary_environment(subject, cache, Sources(), tmp_path / "log") as environment:

        def answer(script):
            env = {"CUDA_VISIBLE_DEVICES": ""}
            return json.loads(call(environment.python, "-c", script, cwd=tmp_path, env=env).stdout)

        compiling, linking = answer(FLAGS)
        includes = [f"-I{folder}" for folder in copy_headers(plan, tmp_path)]
        ours = [f.partition("=")[2] for f in plan.flags if f.startswith(("--copt=", "--linkopt="))]
        argv = [plan.layout.program("host-gcc"), f"-B{plan.layout.binutils}", "-std=c++14", "-O2"]
        argv += ["-shared", "-fPIC", *ours, *includes, *compiling]
        argv += [Path(__file__).with_name("custom_op.cc"), *linking, "-lstdc++", "-o", "op.so"]
        run(argv, env={"PATH": plan.environment["PATH"]}, cwd=tmp_path).check("GCC", "")
        assert answer(USE) == [version, [[7, 10], [15, 22]], [7, 5, *python], "Not square: [1,2]"]
