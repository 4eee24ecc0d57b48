"""The rewrite as text, and its loop in a small model of PTX. The virtual card runs each rule."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfrevive.core.errors import ReviveError
from tfrevive.retarget.ptx import rewrite

HEAD = b".version 6.4\n.target sm_35\n.address_size 64\n"
WORDS = st.sampled_from([0, 1, 2, 2**31, 2**32, 2**63 - 1, 2**63, 2**64 - 1])


def body(text):
    return rewrite(HEAD + text.encode(), "a module")[0].decode().split("\n", 3)[3]


def test_a_cached_load_becomes_a_plain_one_and_nothing_else_changes():
    others = b"ld.global.u32 %r1, [nc];\nld.const.u32 %r2, [sm_35];\n"
    before = b"\t@%p1 ld.global.nc.v4.f32 {%f1,%f2,%f3,%f4}, [%rd6+16];\n"
    after, counts = rewrite(HEAD + before + others, "a module")
    assert after == HEAD.replace(b"35", b"30") + before.replace(b".nc", b"") + others
    assert counts == {"ld.global.nc": 1}


@pytest.mark.parametrize(
    "line",
    [
        "@%p1 atom.global.max.u64 %rd1, [%rd2], %rd3;",
        "@!%p1 add.f16 %h1, %h2, %h3;",
        "// add.f16 %h1, %h2, %h3;",
        "add.ftz.f16 %h1, %h2, %h3;",
        "setp.lt.f16 %p1|%p2, %h2, %h3;",
        "cvt.f32.f16 %f1, %h2;",
        "atom.global.max.u32 %r1, [%rd2], %r3;",
        "shf.l.clamp.b32 %r1, %r2, %r3, %r4;",
    ],
)
def test_what_is_not_understood_is_left_for_the_compiler_to_judge(line):
    assert body(line) == line


@pytest.mark.parametrize("target", [b"", b".target sm_30", b".target sm_35, debug"])
def test_ptx_for_anything_else_is_refused(target):
    with pytest.raises(ReviveError, match="not plainly for sm_35"):
        rewrite(b".version 6.4\n" + target, "a module")


def test_newer_ptx_is_given_the_oldest_compilers_language_and_keeps_its_line_numbers():
    before = b".version 7.2\n.target sm_86\n{add.f16 %a,%b,%c;\n}\n{ neg.f16x2 %a, %b; }\nret;"
    after, counts = rewrite(before, "a module")
    lines = after.split(b"\n")
    assert (lines[:2], lines[5:]) == ([b".version 6.4", b".target sm_30"], [b"ret;"])
    assert counts == {"add.f16": 1, "neg.f16x2": 1}


def test_two_loops_in_one_module_have_their_own_labels():
    labels = re.findall(r"\w+:", body("atom.global.max.u64 %a, [%b+8], %c;\n" * 2))
    assert len(set(labels)) == 2


def thread(code, registers, memory):
    """Yields after each instruction."""
    lines = [line for line in re.findall(r"[^{};:]+:?", code) if line[0] != "."]
    at = 0
    while at < len(lines):
        name, *words = lines[at].replace(",", "").split()
        at += 1
        values = [registers.get(word.strip("[]")) for word in words]
        if name.startswith("@") and registers[name[1:]]:
            at = lines.index(f"{words[1]}:")
        elif name == "atom.global.cas.b64":
            registers[words[0]] = old = memory[values[1]]
            memory[values[1]] = values[3] if old == values[2] else old
        elif not name.startswith("@") and words:
            registers[words[0]] = {
                "ld.volatile.global.u64": memory.get,
                "mov.b64": int,
                "max.u64": max,
                "setp.ne.u64": int.__ne__,
            }[name](*values[1:])
        yield True


@given(WORDS, st.lists(WORDS, min_size=1, max_size=4), st.lists(st.integers(0, 3)), st.booleans())
def test_the_loop_is_an_atomic_maximum_however_threads_interleave(first, values, turns, aliased):
    result = "%value" if aliased else "%old"
    code, memory = body(f"atom.global.max.u64 {result}, [%address], %value;"), {8: first}
    files = [{"%address": 8, "%value": value} for value in values]
    threads = [thread(code, registers, memory) for registers in files]
    for turn in turns:
        next(threads[turn % len(threads)], None)
    # The rest runs in step, as in a warp.
    for _ in range(100):
        running = [next(it, False) for it in threads]
    assert not any(running)
    # Some order of whole instructions gives what every thread got back.
    held = first
    for old, value in sorted((it[result], v) for it, v in zip(files, values, strict=True)):
        assert old == held
        held = max(held, value)
    assert memory == {8: held}
