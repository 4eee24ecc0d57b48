"""Runs rewritten PTX beside its original, on any NVIDIA card of capability 3.5 or more.

The card's own driver compiles both. So this tests the rewrite, and not the machine code for 3.0.
"""

import random
import re
import struct
import zipfile
from itertools import product

import pytest

from tests.integration.card import comparing, driver, rule_cases
from tests.integration.card.driver import Launch, Memory
from tests.integration.parts import official_wheel, part
from tests.support.plans import CATALOG
from tfrevive.core.elf import open_reader
from tfrevive.retarget.libraries import libraries_in

pytestmark = pytest.mark.long

RELEASES = {"2.10.1": 2141, "2.2.3": 240, "2.1.4": 232, "1.15.5": 234}
THREADS = 4096
EDGES = [0, 1, 2, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]
# %own is a thread's place in the second buffer, and %shared its slot in the first.
KERNEL = """.version 6.3
.target sm_35
.address_size 64
.visible .entry one(.param .u64 first, .param .u64 second, .param .u32 slots)
{{
.reg .b32 %thread, %block, %slot, %w<4>;
.reg .b64 %shared, %own, %d<4>;
mov.u32 %thread, %tid.x;
mov.u32 %block, %ctaid.x;
mad.lo.u32 %thread, %block, 128, %thread;
ld.param.u32 %slot, [slots];
rem.u32 %slot, %thread, %slot;
ld.param.u64 %shared, [first];
ld.param.u64 %own, [second];
cvta.to.global.u64 %shared, %shared;
cvta.to.global.u64 %own, %own;
mad.wide.u32 %shared, %slot, {stride}, %shared;
mad.wide.u32 %own, %thread, {stride}, %own;
{body}
ret;
}}
"""


def modules_of(release):
    """Files of PTX, the longest first."""

    def make(folder):
        wheel = official_wheel(release)
        with zipfile.ZipFile(wheel) as archive, open_reader(wheel) as source:
            libraries = libraries_in(
                archive, source, CATALOG.tools["tensorflow-wheel"][release], []
            )
            pieces = [it.ptx for library in libraries for it in library.modules if it.ptx]
        for number, piece in enumerate(pieces):
            (folder / f"{number:03}.ptx").write_bytes(piece.content().rstrip(b"\0"))

    files = part(f"ptx-{release}", make).glob("*.ptx")
    return sorted(files, key=lambda file: -file.stat().st_size)


def words(numbers):
    return Memory(struct.pack(f"<{len(numbers)}Q", *numbers))


def after(card, ptx, first, second, slots):
    launch = Launch([first, second, struct.pack("<I", slots)], THREADS // 128)
    return card.submit(comparing.run_once, ptx, "one", launch).result()


def load_case(form, source):
    """The PTX that loads from 16 bytes in, as `form` says, and the bytes that it must store."""
    vector, kind, bits = re.fullmatch(r"(?:v(\d)\.)?([a-z])(\d+)", form).groups()
    count, size = int(vector or 1), int(bits) // 8
    register, width = ("%d", 8) if size == 8 else ("%w", 4)
    registers = [f"{register}{n}" for n in range(count)]
    lines = [f"ld.global.nc.{form} {{{', '.join(registers)}}}, [%shared+16];"]
    lines += [f"st.global.b{8 * width} [%own+{n * width}], {it};" for n, it in enumerate(registers)]

    def stored(start):
        pieces = (source[at : at + size] for at in range(start, start + count * size, size))
        signed = kind == "s"
        numbers = (int.from_bytes(it, "little", signed=signed) for it in pieces)
        return b"".join(n.to_bytes(width, "little", signed=signed) for n in numbers).ljust(
            16, b"\0"
        )

    wanted = b"".join(stored(16 * (thread + 1)) for thread in range(THREADS))
    return KERNEL.format(stride=16, body="\n".join(lines)).encode(), wanted


def require_capability(card, release):
    needed = CATALOG.tools["tensorflow-wheel"][release].ptx
    if card.submit(driver.open_card).result()[1] < needed:
        pytest.skip(f"the card cannot run the original code of {release}")


@pytest.mark.parametrize("form", ["original", "rewritten"])
def test_each_rule_gives_numpys_answers(card, form):
    """With the original, this shows that numpy's answers are the real instructions' too."""
    require_capability(card, "2.10.1")
    assert card.submit(rule_cases.wrong_cases, form).result() == {}


def test_each_form_of_load_gives_the_same_bits(card):
    texts = (file.read_text() for release in RELEASES for file in modules_of(release))
    forms = {form for text in texts for form in re.findall(r"ld\.global\.nc\.(\S+)", text)}
    # Infinity, a signalling NaN, and the limits of narrow integers. EDGES has -0 and denormals.
    special = [0x7F800000, 0x7F800001, 0x7FF0 << 48, (0x7FF0 << 48) + 1, 127, 128, 32767, 32768]
    edges = words([number for number in EDGES + special for _ in range(2)])
    source = Memory(bytes(16) + edges + random.Random(0).randbytes(16 * THREADS - len(edges)))
    memory = (source, Memory(bytes(16 * THREADS)), THREADS)
    for form in sorted(forms):
        ptx, wanted = load_case(form, source)
        assert after(card, ptx, *memory) == [source, wanted], form
        assert after(card, comparing.rewritten(ptx), *memory) == [source, wanted], form
        assert after(card, comparing.with_wrong_loads(ptx), *memory) != [source, wanted], form
    print(f"{len(forms)} forms of load, {THREADS} operands each")
    assert {"f32", "s8", "v2.u64"} <= forms


def maximum_kernel(result):
    body = f"""ld.global.u64 %d0, [%own];
atom.global.max.u64 {result}, [%shared+8], %d0;
st.global.u64 [%own], {result};"""
    return KERNEL.format(stride=8, body=body).encode()


def is_atomic_maximum(card, ptx, firsts, values):
    """Whether some order of whole instructions gives what the slots and the threads ended with."""
    memory = after(card, ptx, words([0, *firsts]), words(values), len(firsts))
    ends, olds = (list(struct.unpack(f"<{len(it) // 8}Q", it)) for it in memory)
    held = list(firsts)
    for old, value, thread in sorted(zip(olds, values, range(THREADS), strict=True)):
        if old != held[slot := thread % len(held)]:
            return False
        held[slot] = max(old, value)
    return ends == [0, *held]


@pytest.mark.parametrize("result", ["%d1", "%d0"])
@pytest.mark.parametrize("slots", [THREADS, 33, 32, 2, 1])
@pytest.mark.parametrize("order", ["random", "rising"])
def test_the_loop_is_an_atomic_maximum(card, result, slots, order):
    """With a slot for each thread there is one right answer, and each pair of EDGES is tried."""
    draw = random.Random(slots).getrandbits
    pairs = list(product(EDGES, EDGES))
    pairs += [(draw(64), draw(64)) for _ in range(THREADS - len(pairs))]
    firsts, values = [first for first, _ in pairs[:slots]], [value for _, value in pairs]
    if order == "rising":
        values.sort()
    original = maximum_kernel(result)
    new = comparing.rewritten(original)
    assert b"atom.global.max" not in new
    assert is_atomic_maximum(card, original, firsts, values)
    assert is_atomic_maximum(card, new, firsts, values)
    assert not is_atomic_maximum(card, new.replace(b"max.u64", b"max.s64"), firsts, values)
    if slots < 32:
        # The threads of one warp compete, so some must lose.
        no_retry = re.sub(rb"@%revive_lost [^;]*;", b"", new)
        assert not is_atomic_maximum(card, no_retry, firsts, values)


@pytest.mark.parametrize("release", RELEASES)
def test_real_kernels_give_the_same_bytes(card, release):
    require_capability(card, release)
    results = [
        it for some in card.map(comparing.compare_kernels, modules_of(release)) for it in some
    ]
    assert {it.name: it.faults for it in results if it.faults} == {}
    print(f"{release}: {len(results)} kernels compared")
    for rule in comparing.WRONG:
        names = {it.name for it in results if rule in it.rules}
        print(f"{len(names)} distinct ones have {rule}")
        assert names


@pytest.mark.parametrize("release", RELEASES)
def test_every_module_loads_in_both_forms(card, release):
    require_capability(card, release)
    kernels = list(card.map(comparing.load_both, modules_of(release)))
    print(f"{release}: {len(kernels)} modules with {sum(kernels)} kernels loaded")
    assert len(kernels) == RELEASES[release]


def test_the_driver_refuses_a_module_for_30_that_was_not_rewritten(card):
    ptx = maximum_kernel("%d1").replace(b"sm_35", b"sm_30")
    with pytest.raises(driver.Refused, match=r"requires \.target sm_3[25]"):
        after(card, ptx, words([0, 0]), words([0] * THREADS), 1)
