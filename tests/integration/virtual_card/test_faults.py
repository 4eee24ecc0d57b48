"""Each fault that the virtual card promises to catch, in a few lines of PTX.

Each has a twin that is right, so that the card cannot pass by refusing everything.
"""

import json
import signal
import struct
import sys

import pytest

from tests.support.command import ROOT, call
from tests.virtual_card.machine import Card, VirtualMachine
from tfrevive.package.fatbin import CUBIN, PTX, container_of

WORDS = 64
KERNEL = """.version 6.3
.target sm_{target}
.address_size 64
.visible .entry one(.param .u64 memory{more})
{bounds}{{
.reg .b32 %lane, %r<4>;
.reg .b64 %own, %d<4>;
.reg .b16 %h<2>;
.reg .pred %low;
.shared .align 4 .b8 tile[128];
.local .align 4 .b8 stack[16];
mov.u32 %lane, %tid.x;
mov.u32 %r0, %lane;
setp.lt.u32 %low, %lane, 16;
ld.param.u64 %own, [memory];
mad.wide.u32 %own, %lane, 8, %own;
{body}
st.global.u32 [%own], %r0;
ret;
}}
"""
LAUNCH = f"""
import json, struct, sys
from tests.integration.card.driver import Launch, Memory, Refused, loaded, run
launch = Launch([Memory(bytes(4 * {WORDS})), bytes(8192)], *json.loads(sys.argv[2]))
try:
    with loaded(open(sys.argv[1], "rb").read()) as module:
        print(list(struct.unpack("<{WORDS}I", run(module, "one", launch)[0])[::2]))
except Refused as refusal:
    print(json.dumps(str(refusal)))
"""
LANES = list(range(32))


def kernel(body="", target=30, more="", bounds=""):
    return KERNEL.format(body=body, target=target, more=more, bounds=bounds).encode()


@pytest.fixture
def launch(tmp_path):
    """Gives what each lane stored, or why the launch was refused. With `fault`, the last words."""

    def run(image, shape=(1, (32, 1, 1)), capability="3.0", fault=False, **machine):
        variables = VirtualMachine(tmp_path / "machine", Card(capability), **machine).variables
        (file := tmp_path / "image").write_bytes(image)
        argv = [sys.executable, "-c", LAUNCH, file, json.dumps(shape)]
        done = call(*argv, cwd=ROOT, env=variables, expect=-signal.SIGABRT if fault else 0)
        return done.stderr if fault else json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    "instruction",
    [
        "ld.global.nc.u32 %r1, [%own]",
        "atom.global.max.u64 %d1, [%own], %d0",
        "atom.global.and.b64 %d1, [%own], %d0",
        "atom.global.add.f64 %d1, [%own], %d0",
        "shf.l.wrap.b32 %r1, %r0, %r0, 3",
        "add.f16 %h0, %h1, %h1",
    ],
)
def test_an_instruction_that_3_0_lacks(launch, instruction):
    assert f"sm_30 lacks {instruction.split()[0]}" in launch(kernel(f"{instruction};"), fault=True)


@pytest.mark.parametrize("capability", ["3.5", "3.7"])
def test_a_later_card_has_more(launch, capability):
    body = "cvt.u64.u32 %d0, %lane; atom.global.max.u64 %d1, [%own], %d0;"
    image = kernel(f"{body} ld.global.nc.u32 %r1, [%own]; add.u32 %r0, %r1, 1;", target=35)
    assert launch(image, capability=capability) == [lane + 1 for lane in LANES]
    assert "no kernel image" in launch(image, fault=True)


def test_an_instruction_that_it_does_not_know_is_never_skipped(launch):
    assert "unknown instruction sad" in launch(kernel("sad.u32 %r0, %r0, 1, 1;"), fault=True)


@pytest.mark.parametrize(
    ("access", "last", "past", "fault"),
    [
        ("ld.global.u32 %r1, [%own+{}]", 4, 2, "misaligned"),
        ("ld.global.v2.u32 {{%r1, %r2}}, [%own+{}]", 0, 4, "misaligned"),
        ("ld.global.u32 %r1, [%own+{}]", 4, 8, "out of bounds"),
        ("st.global.u8 [%own+{}], %r0", 7, 8, "out of bounds"),
        ("st.u32 [%own+{}], %r0", 0, -4, "out of bounds"),
        ("atom.global.add.u32 %r1, [%own+{}], 1", 4, 8, "out of bounds"),
        ("st.shared.u32 [tile+{}], %r0", 124, 128, "out of bounds"),
        ("st.local.u32 [stack+{}], %r0", 12, 4096, "out of bounds"),
        ("ld.param.u32 %r1, [memory+{}]", 4, 64, "out of bounds"),
    ],
)
def test_an_address_that_is_wrong(launch, access, last, past, fault):
    assert launch(kernel(f"{access.format(last)};")) == LANES
    assert fault in launch(kernel(f"{access.format(past)};"), fault=True)


@pytest.mark.parametrize(
    ("exchange", "wanted"),
    [
        ("shfl.sync.bfly.b32 %r0, %lane, 1, 31, {}", [lane ^ 1 for lane in LANES]),
        ("vote.sync.ballot.b32 %r0, %low, {}", [0xFFFF] * 16 + [0] * 16),
    ],
)
def test_lanes_that_wait_at_different_exchanges(launch, exchange, wanted):
    def parted(low, high):
        return kernel(
            f"@%low bra LOW; {exchange.format(high)}; bra END; LOW: {exchange.format(low)}; END:"
        )

    assert launch(parted("0xffff", "0xffff0000")) == wanted
    assert "lanes wait at different" in launch(parted(-1, -1), fault=True)


@pytest.mark.parametrize(
    ("within", "past", "bounds"),
    [
        ((1, (32, 32, 1)), (1, (32, 33, 1)), ""),
        ((1, (1, 1, 64)), (1, (1, 1, 65)), ""),
        ((1, (32, 2, 1)), (1, (32, 3, 1)), ".maxntid 64, 1, 1\n"),
        ((1, (32, 1, 1), 49152 - 128), (1, (32, 1, 1), 49152 - 127), ""),
        ((1, (32, 1, 1)), (0, (32, 1, 1)), ""),
        ((2, (32, 1, 1)), (2**31, (32, 1, 1)), ""),
    ],
)
def test_a_launch_past_the_cards_limits(launch, within, past, bounds):
    assert isinstance(launch(kernel(bounds=bounds), within), list)
    assert launch(kernel(bounds=bounds), past) == "cuLaunchKernel gave CUDA error 1"


def test_too_many_bytes_of_parameters(launch):
    assert launch(kernel(more=", .param .b8 rest[4088]")) == LANES
    assert "too many bytes" in launch(kernel(more=", .param .b8 rest[4089]"), fault=True)


def entry(kind, architecture, payload):
    header = struct.pack("<HHIQ12xI", kind, 0x0101, 64, len(payload), architecture)
    return header.ljust(64, b"\0") + payload


def test_a_fat_binary_must_have_code_that_the_card_and_its_driver_take(launch):
    # Only its ELF header is read, in which 114 says that the compiler was CUDA 11.4's.
    cubin, ptx = entry(CUBIN, 30, struct.pack("<20xI", 114)), entry(PTX, 30, kernel())
    both = container_of(ptx + cubin)
    assert launch(both) == LANES
    assert "newer CUDA than the driver" in launch(both, driver="418.226.00", fault=True)
    for entries in (cubin, entry(PTX, 35, kernel(target=35))):
        assert "no kernel image" in launch(container_of(entries), fault=True)
