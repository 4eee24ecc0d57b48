"""For every instruction that a rule covers: a kernel, inputs, and numpy's answer.

Usage: python -m tests.integration.card.rule_cases FORM prints the cases that this machine's card
gets wrong, as JSON. FORM is one of FORMS. The card can be real or virtual.
"""

import json
import operator
import sys
from collections.abc import Callable
from fractions import Fraction
from itertools import product
from typing import NamedTuple

import numpy

from tests.integration.card.driver import Launch, Memory, loaded, run
from tfrevive.retarget.ptx import rewrite

COUNT = 1 << 16
# Each thread has one 64-bit word of each array. It stores %result, and what is left of %a.
KERNEL = """.version 7.0
.target sm_80
.address_size 64
.visible .entry one(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 result)
{{
.reg .b64 %at<4>, %a, %b, %c, %result, %address;
.reg .b32 %thread, %block, %a32, %b32, %c32, %r32, %s32;
.reg .b16 %a16, %b16, %c16, %r16;
.reg .pred %p, %q;
.shared .align 8 .b8 tile[1024];
mov.u32 %thread, %tid.x;
mov.u32 %block, %ctaid.x;
mad.lo.u32 %block, %block, 128, %thread;
{loads}
ld.param.u64 %at3, [result];
mad.wide.u32 %at3, %block, 8, %at3;
{body}
st.u64 [%at3], %result;
ret;
}}
"""
LOAD = """ld.param.u64 %at{0}, [{1}];
mad.wide.u32 %at{0}, %block, 8, %at{0};
ld.u64 %{1}, [%at{0}];
cvt.u32.u64 %{1}32, %{1};
cvt.u16.u64 %{1}16, %{1};"""
COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
FORMS = {
    "original": lambda ptx: ptx,
    "rewritten": lambda ptx: rewrite(ptx, "a case")[0],
    # A mistake that only a few inputs in many thousands show.
    "fma in single precision": lambda ptx: _with_single_fma(rewrite(ptx, "a case")[0]),
}


def _with_single_fma(ptx):
    for name in (b"cvt.%b.f16", b"fma.rn.%b", b"cvt.rn.f16.%b"):
        ptx = ptx.replace(name % b"f64", name % b"f32")
    return ptx.replace(b".reg .f64 %revive", b".reg .f32 %revive")


class Case(NamedTuple):
    name: str
    body: str
    dtype: str
    """Of each operand, or of each half of a pair."""
    operands: int
    answer: Callable
    """From arrays of operands to one of results. For an atomic one, to what memory holds then."""

    @property
    def ptx(self):
        loads = "\n".join(LOAD.format(*it) for it in enumerate("abc"))
        return KERNEL.format(loads=loads, body=self.body).encode()


def samples(dtype, operands, seed):
    """With one operand, every half-precision value. Otherwise all mixes of the edges come first."""
    kind, random = numpy.dtype(dtype), numpy.random.default_rng(seed)
    bits = numpy.dtype(f"u{kind.itemsize}")
    if operands == 1:
        return [random.permutation(COUNT).astype(bits).view(kind)]
    if kind.kind == "f":
        limits = numpy.finfo(kind)
        small = [limits.smallest_subnormal, limits.tiny - limits.smallest_subnormal, limits.tiny]
        edges = numpy.array([0, *small, 1, 1 + limits.eps, limits.max, numpy.inf, numpy.nan], kind)
        edges = numpy.concatenate([edges, -edges])
    else:
        top = 1 << 8 * kind.itemsize
        edges = numpy.array([0, 1, 31, 32, 33, top // 2 - 1, top // 2, top - 1], bits).view(kind)
    mixes = random.permutation(numpy.array([*product(edges, repeat=operands)], kind))
    drawn = numpy.frombuffer(random.bytes(COUNT * operands * kind.itemsize), kind)
    return list(numpy.concatenate([mixes, drawn.reshape(-1, operands)])[:COUNT].T.copy())


def fused(a, b, c):
    """Worked out in fractions, and rounded once."""
    result = (a.astype(float) * b + c).astype("float16")
    for i in numpy.flatnonzero(numpy.isfinite(result) & (result != 0)):
        exact = Fraction(float(a[i])) * Fraction(float(b[i])) + Fraction(float(c[i]))
        size = exact.numerator.bit_length() - exact.denominator.bit_length()
        step = Fraction(2) ** max(size - 10, -24)
        result[i] = round(exact / step) * float(step)
    return result


def compared(name):
    def holds(a, b):
        unordered = numpy.isnan(a) | numpy.isnan(b)
        if name in ("nan", "num"):
            return unordered == (name == "nan")
        return numpy.where(unordered, name.endswith("u"), COMPARISONS[name[:2]](a, b))

    return holds


def extreme(larger, flushes):
    def answer(a, b):
        if flushes:
            a, b = (numpy.where(abs(x) < numpy.finfo("f").tiny, x * 0, x) for x in (a, b))
        # Of two zeros, the one with a minus is the lesser.
        first_is_less = (a < b) | ((a == b) & numpy.signbit(a))
        chosen = numpy.where(first_is_less != larger, a, b)
        return numpy.where(numpy.isnan(a) | numpy.isnan(b), numpy.nan, chosen).astype("f")

    return answer


def shifted(to_left):
    def answer(low, high, count):
        both = high.astype("u8") << 32 | low
        return (both << (count & 31) >> 32 if to_left else both >> (count & 31)).astype("u4")

    return answer


def _plain(name, dtype, operands, answer):
    """Its result takes the place of its first operand, which a careless rule would spoil."""
    bits = 16 if name.endswith("f16") else 32
    sources = ", ".join(f"%{letter}{bits}" for letter in "abc"[:operands])
    body = f"{name} %a{bits}, {sources};\ncvt.u64.u{bits} %result, %a{bits};"
    return Case(name, body, dtype, operands, answer)


def _half_cases(kind):
    for name, answer in (("add", numpy.add), ("sub", numpy.subtract), ("mul", numpy.multiply)):
        yield from (_plain(f"{name}{rn}.{kind}", "f2", 2, answer) for rn in ("", ".rn"))
    yield _plain(f"fma.rn.{kind}", "f2", 3, fused)
    yield _plain(f"neg.{kind}", "f2", 1, numpy.negative)
    yield _plain(f"abs.{kind}", "f2", 1, numpy.abs)
    for test in (*COMPARISONS, *(f"{name}u" for name in COMPARISONS), "num", "nan"):
        answer = lambda a, b, holds=compared(test): holds(a, b).astype("f2")  # noqa: B008, E731
        yield _plain(f"set.{test}.{kind}.{kind}", "f2", 2, answer)
        name = f"setp.{test}.{kind}"
        body = f"{name} %p|%q, %a32, %b32;\nselp.b32 %s32, 0x3C000000, 0, %q;"
        if kind == "f16":
            body = f"{name} %p, %a16, %b16;\nmov.b32 %s32, 0;"
        body += "\nselp.b32 %r32, 0x3C00, 0, %p;\nor.b32 %r32, %r32, %s32;"
        yield Case(name, f"{body}\ncvt.u64.u32 %result, %r32;", "f2", 2, answer)


def _atomic(space, operation, dtype, answer):
    """%b goes into the word that holds %a. Unless the old value comes back, it stores junk."""
    name, place = f"atom{space}.{operation}", "mov.u64 %address, %at0;"
    if space == ".shared":
        place = "mov.u64 %address, tile;\nmad.wide.u32 %address, %thread, 8, %address;"
    elif space:
        place = "cvta.to.global.u64 %address, %at0;"
    body = f"""{place}
st{space}.u64 [%address], %a;
{name} %b, [%address], %b;
ld.volatile{space}.u64 %result, [%address];
setp.ne.u64 %p, %a, %b;
@%p mov.u64 %result, 12345;"""
    return Case(name, body, dtype, 2, answer)


def cases():
    yield from _half_cases("f16")
    yield from _half_cases("f16x2")
    for name, way in product(("min", "max"), (".NaN", ".NaN.ftz", ".ftz.NaN")):
        yield _plain(f"{name}{way}.f32", "f4", 2, extreme(name == "max", "ftz" in way))
    for way in "lr":
        yield _plain(f"shf.{way}.wrap.b32", "u4", 3, shifted(way == "l"))
    for space in ("", ".global", ".shared"):
        yield _atomic(space, "add.f64", "f8", numpy.add)
        for (name, answer), sign in product((("min", numpy.minimum), ("max", numpy.maximum)), "us"):
            yield _atomic(space, f"{name}.{sign}64", f"{sign.replace('s', 'i')}8", answer)


def wrong_values(case, ptx):
    """How many. Any NaN is as good as any other, but the sign of a zero counts."""
    kind, sides = numpy.dtype(case.dtype), 2 if case.name.endswith("x2") else 1
    words = numpy.zeros((4, COUNT, 8 // kind.itemsize), kind)
    for side in range(sides):
        words[: case.operands, :, side] = samples(kind, case.operands, side)
    with loaded(ptx) as module:
        *_, result = run(
            module, "one", Launch([Memory(it.tobytes()) for it in words], COUNT // 128)
        )
    got = numpy.frombuffer(result, kind).reshape(COUNT, -1)[:, :sides].ravel()
    with numpy.errstate(all="ignore"):
        wanted = case.answer(*(it[:, :sides].ravel() for it in words[: case.operands]))
    same = got.view(f"u{kind.itemsize}") == wanted.view(f"u{kind.itemsize}")
    return int(numpy.sum(~(same | ((got != got) & (wanted != wanted)))))


def wrong_cases(form, chosen=""):
    wanted = (case for case in cases() if case.name.startswith(chosen))
    counts = {case.name: wrong_values(case, FORMS[form](case.ptx)) for case in wanted}
    assert counts
    return {name: count for name, count in counts.items() if count}


if __name__ == "__main__":
    print(json.dumps(wrong_cases(*sys.argv[1:])))
