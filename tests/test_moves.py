"""What a release offered can still be imported from the same place, and called in the same way."""

import importlib
import inspect
import sys

import pytest

from tests.support.command import ROOT, call
from tfrevive.core.folders import PACKAGE

LINES = (ROOT / "tests/formats/names-3c949f4.txt").read_text().splitlines()[1:]
RELEASED = {module: names for module, *names in map(str.split, LINES)}


def call_as_before(function, parameters):
    positional, _, named = (text.strip(",") for text in parameters.partition("*"))
    positional, named = ([*filter(None, text.split(","))] for text in (positional, named))
    signature = inspect.signature(function)
    signature.bind(*positional, **{name.rstrip("="): 0 for name in named})
    signature.bind(**{name.rstrip("="): 0 for name in positional + named})
    signature.bind(**{name: 0 for name in positional + named if not name.endswith("=")})


@pytest.mark.parametrize("name", RELEASED)
def test_every_released_name_is_where_it_was(name, monkeypatch):
    # The probes import each other as top-level scripts.
    monkeypatch.syspath_prepend(PACKAGE / "smoke/probes")
    module = importlib.import_module(name)
    for entry in RELEASED[name]:
        path, called, parameters = entry.rstrip(")").partition("(")
        first, _, member = path.partition(".")
        found = getattr(module, first)
        if member:
            assert hasattr(found, member) or member in found.__annotations__, entry
        if called:
            call_as_before(found, parameters)


def test_every_form_of_import_works_in_a_new_process(tmp_path):
    script = """
import tfrevive.build.record, tfrevive.wheel.record
from tfrevive.verify import smoke
from tfrevive.core.elf import Source, ByteReader
from tfrevive.build.pipeline import *
assert tfrevive.build.record.Record is tfrevive.wheel.record.Record
assert Source is ByteReader
print(smoke.prove.__module__, prepare_tree.__module__)
"""
    shown = call(sys.executable, "-c", script, cwd=tmp_path).stdout
    assert shown == "tfrevive.smoke.suite tfrevive.bazel.preparation\n"


@pytest.mark.parametrize("module", ["tfrevive.build.tree", "tfrevive.core.elf", "tfrevive.verify"])
def test_a_name_that_never_was_is_still_an_error(module):
    with pytest.raises(ImportError):
        exec(f"from {module} import absent")
