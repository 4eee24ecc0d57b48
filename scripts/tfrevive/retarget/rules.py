"""For each instruction that capability 3.0 lacks: instructions that it has, with the same result.

A rule reads all its operands before it writes its result, since they can be the same register.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

_COMPARISON = "eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan"
_ONE, _SIGN, _ALL_BUT_SIGN = "0x3C00", "0x8000", "0x7FFF"
_NAN = "0f7FFFFFFF"


class Instruction(NamedTuple):
    name: re.Match[str]
    result: str
    sources: Sequence[str]
    label: str
    """No other in the module has it."""


class Rule(NamedTuple):
    name: str
    """A pattern for the whole name. What does not match in full is not covered."""
    sources: int
    write: Callable[[Instruction], Iterator[str]]


def _on_each_half(
    instruction: Instruction, compute: Callable[[str, list[str], int], Iterator[str]]
) -> Iterator[str]:
    """`compute` is given a register for its result, its 16-bit operands, and 0 or 1 for a pair."""
    is_pair = instruction.name[0].endswith("x2")
    count = len(instruction.sources)
    yield ".reg .b16 %revive_half<8>;"
    yield ".reg .f32 %revive_single<4>;"
    yield ".reg .f64 %revive_double<4>;"
    yield ".reg .pred %revive_holds;"
    for number, source in enumerate(instruction.sources):
        low, high = f"%revive_half{number}", f"%revive_half{number + 3}"
        yield f"mov.b32 {{{low}, {high}}}, {source};" if is_pair else f"mov.b16 {low}, {source};"
    for side in range(2 if is_pair else 1):
        operands = [f"%revive_half{number + 3 * side}" for number in range(count)]
        yield from compute(f"%revive_half{6 + side}", operands, side)
    if instruction.name[0].startswith("setp"):
        return
    if is_pair:
        yield f"mov.b32 {instruction.result}, {{%revive_half6, %revive_half7}};"
    else:
        yield f"mov.b16 {instruction.result}, %revive_half6;"


def _widened(operands: Sequence[str], kind: str) -> tuple[list[str], str]:
    """The conversions, and the list of the registers that they fill."""
    stem = "%revive_double" if kind == "f64" else "%revive_single"
    lines = [f"cvt.{kind}.f16 {stem}{number}, {half};" for number, half in enumerate(operands)]
    return lines, ", ".join(f"{stem}{number}" for number in range(len(operands)))


def _half_arithmetic(instruction: Instruction) -> Iterator[str]:
    """The result is rounded twice, which changes nothing if the first rounding keeps enough bits.

    Single precision is enough for a sum or a product. It is not for both in one, as fma is.
    """
    operation = instruction.name["operation"]
    kind, wide = ("f64", "%revive_double3") if operation == "fma" else ("f32", "%revive_single3")

    def compute(result: str, operands: list[str], _: int) -> Iterator[str]:
        conversions, registers = _widened(operands, kind)
        yield from conversions
        # Without .rn, the compiler would be free to fuse it with its neighbour.
        yield f"{operation}.rn.{kind} {wide}, {registers};"
        yield f"cvt.rn.f16.{kind} {result}, {wide};"

    return _on_each_half(instruction, compute)


def _half_sign(instruction: Instruction) -> Iterator[str]:
    negates = instruction.name["operation"] == "neg"
    operation, mask = ("xor", _SIGN) if negates else ("and", _ALL_BUT_SIGN)

    def compute(result: str, operands: list[str], _: int) -> Iterator[str]:
        yield f"{operation}.b16 {result}, {operands[0]}, {mask};"

    return _on_each_half(instruction, compute)


def _half_comparison(instruction: Instruction) -> Iterator[str]:
    """setp gives a predicate for each half, and set gives 1.0 or 0.0."""
    gives_number = instruction.name[0].startswith("set.")

    def compute(result: str, operands: list[str], side: int) -> Iterator[str]:
        conversions, registers = _widened(operands, "f32")
        holds = "%revive_holds" if gives_number else instruction.result.split("|")[side]
        yield from conversions
        yield f"setp.{instruction.name['comparison']}.f32 {holds}, {registers};"
        if gives_number:
            yield f"selp.b16 {result}, {_ONE}, 0, {holds};"

    return _on_each_half(instruction, compute)


def _extreme_or_nan(instruction: Instruction) -> Iterator[str]:
    """Beside a NaN, the plain min and max give the other operand."""
    sources = ", ".join(instruction.sources)
    yield ".reg .pred %revive_unordered;"
    yield f"setp.nan.f32 %revive_unordered, {sources};"
    yield f"{instruction.name[0].replace('.NaN', '')} {instruction.result}, {sources};"
    yield f"@%revive_unordered mov.b32 {instruction.result}, {_NAN};"


def _funnel_shift(instruction: Instruction) -> Iterator[str]:
    low, high, count = instruction.sources
    to_left = instruction.name["direction"] == "l"
    halves = (
        f"%revive_rest, {instruction.result}" if to_left else f"{instruction.result}, %revive_rest"
    )
    yield ".reg .b64 %revive_both;"
    yield ".reg .b32 %revive_low, %revive_high, %revive_count, %revive_rest;"
    yield f"mov.b32 %revive_low, {low};"
    yield f"mov.b32 %revive_high, {high};"
    yield "mov.b64 %revive_both, {%revive_low, %revive_high};"
    yield f"and.b32 %revive_count, {count}, 31;"
    yield f"{'shl.b64' if to_left else 'shr.u64'} %revive_both, %revive_both, %revive_count;"
    yield f"mov.b64 {{{halves}}}, %revive_both;"


def _swap_loop(instruction: Instruction) -> Iterator[str]:
    """The swap takes place only if nobody has written since the read, and gives the old value.

    One thread of a warp always gets through, so threads that run in step cannot block each other.
    Bits are compared and not numbers, or a NaN would loop for ever.
    """
    address, value = instruction.sources
    space, operation = instruction.name["space"] or "", instruction.name["operation"]
    yield ".reg .b64 %revive_seen, %revive_new, %revive_before;"
    yield ".reg .pred %revive_lost;"
    yield f"ld.volatile{space}.u64 %revive_before, {address};"
    yield f"{instruction.label}:"
    yield "mov.b64 %revive_seen, %revive_before;"
    yield f"{operation} %revive_new, %revive_seen, {value};"
    yield f"atom{space}.cas.b64 %revive_before, {address}, %revive_seen, %revive_new;"
    yield "setp.ne.u64 %revive_lost, %revive_before, %revive_seen;"
    yield f"@%revive_lost bra {instruction.label};"
    yield f"mov.b64 {instruction.result}, %revive_before;"


RULES = (
    Rule(r"(?P<operation>add|sub|mul)(\.rn)?\.f16(x2)?", 2, _half_arithmetic),
    Rule(r"(?P<operation>fma)\.rn\.f16(x2)?", 3, _half_arithmetic),
    Rule(r"(?P<operation>neg|abs)\.f16(x2)?", 1, _half_sign),
    Rule(rf"setp\.(?P<comparison>{_COMPARISON})\.f16(x2)?", 2, _half_comparison),
    Rule(rf"set\.(?P<comparison>{_COMPARISON})\.(f16\.f16|f16x2\.f16x2)", 2, _half_comparison),
    Rule(r"(min|max)(\.NaN|\.NaN\.ftz|\.ftz\.NaN)\.f32", 2, _extreme_or_nan),
    Rule(r"shf\.(?P<direction>[lr])\.wrap\.b32", 3, _funnel_shift),
    Rule(
        r"atom(?P<space>\.global|\.shared)?\.(?P<operation>add\.f64|m(in|ax)\.[us]64)",
        2,
        _swap_loop,
    ),
)
# The name of every instruction that a rule covers has one of these in it.
SIGNS = (".f16", ".NaN", "shf.", "atom.")
