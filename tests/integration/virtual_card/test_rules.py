"""Each rule of the rewrite: against numpy on the virtual card, and through NVIDIA's compiler."""

import json
import re
import sys

import pytest

from tests.integration.card.rule_cases import Case, cases
from tests.integration.parts import PTX_COMPILERS, ptx_compiler
from tests.support.command import ROOT, call
from tests.virtual_card.machine import Card, VirtualMachine
from tfrevive.core.cache import create_cache
from tfrevive.core.errors import ReviveError
from tfrevive.retarget.compiler import compiler_for
from tfrevive.retarget.cubin import read_cubin
from tfrevive.retarget.ptx import rewrite
from tfrevive.retarget.rules import RULES


@pytest.fixture
def wrong_cases(tmp_path):
    def run(*words):
        env = VirtualMachine(tmp_path / "machine", Card("3.0")).variables
        argv = [sys.executable, "-m", "tests.integration.card.rule_cases", *words]
        return json.loads(call(*argv, cwd=ROOT, env=env).stdout)

    return run


@pytest.fixture
def compiled(cache):
    def run(some, driver="470.256.02"):
        create_cache(cache)
        with compiler_for(ptx_compiler(driver), driver, cache) as compiler:
            return compiler.compile({it.name: rewrite(it.ptx, it.name)[0] for it in some}, 3)

    return run


def test_every_rule_gives_numpys_answers(wrong_cases):
    for rule in RULES:
        assert any(re.fullmatch(rule.name, case.name) for case in cases()), rule.name
    assert wrong_cases("rewritten") == {}


def test_the_samples_show_one_rounding_too_many(wrong_cases):
    assert list(wrong_cases("fma in single precision", "fma")) == ["fma.rn.f16", "fma.rn.f16x2"]


@pytest.mark.parametrize("driver", PTX_COMPILERS)
def test_what_each_rule_writes_compiles_for_3_0(compiled, driver):
    cubins = [read_cubin(cubin) for cubin, _ in compiled(cases(), driver).values()]
    assert [(it.architecture, *it.kernels) for it in cubins] == [(30, "one")] * len([*cases()])


@pytest.mark.parametrize(
    ("name", "statement"),
    [
        ("add.ftz.f16", "{} %r16, %a16, %b16;"),
        ("fma.rn.sat.f16", "{} %r16, %a16, %b16, %c16;"),
        ("add.f16", "@%p {} %r16, %a16, %b16;"),
        ("setp.lt.and.f16", "{} %p, %a16, %b16, %q;"),
        ("set.lt.u32.f16", "{} %r32, %a16, %b16;"),
        ("min.f16", "{} %r16, %a16, %b16;"),
        ("shf.l.clamp.b32", "{} %r32, %a32, %b32, %c32;"),
        ("atom.global.and.b64", "{} %result, [%at0], %b;"),
        ("match.any.sync.b32", "{} %r32, %a32, -1;"),
        ("redux.sync.add.s32", "{} %r32, %a32, -1;"),
    ],
)
def test_what_no_rule_covers_is_refused_by_its_name(compiled, name, statement):
    # The module before it is sound, and so is the line before it.
    body = f"add.f16x2 %r32, %a32, %b32;\n{statement.format(name)}"
    with pytest.raises(ReviveError) as refusal:
        compiled([next(cases()), Case("module 7", body, "f2", 2, None)])
    assert refusal.value.cause.startswith(f"No rule covers {name}, as module 7 uses it.")
    assert refusal.value.cure.startswith("No wheel is made")
