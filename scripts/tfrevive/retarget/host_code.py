"""The changes to a library's host code, without which its new GPU code is ignored or misused."""

import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tfrevive.core.elf import RPATH, RUNPATH, Elf, Section
from tfrevive.package.contents import GATE_MESSAGE
from tfrevive.package.writing import Edit
from tfrevive.retarget.ptx import NEW, OLD, cannot

# The least of the capabilities that the wheel was built for. It refuses a card below that.
_GATE = b"\x003.5\x00"
# lea REGISTER, [rip+DISTANCE], by which code takes a string's address.
_ADDRESS_LOAD = re.compile(
    rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(.{4}))", re.DOTALL
)

ASKS_VERSION = "cudaFuncGetAttributes"
# CUB asks that function about this kernel of its own.
CUB_KERNEL = "EmptyKernel"
# mov [rsp-0x28], rbp: as long as a jump, and the same wherever it lies.
_FIRST_INSTRUCTION = bytes.fromhex("48896c24d8")
_WRAPPER = b"".join(
    [
        bytes.fromhex("57"),  # push rdi, the address of the answer. This aligns the stack too.
        bytes.fromhex("e813000000"),  # call original
        bytes.fromhex("5f"),  # pop rdi
        bytes.fromhex("85c0"),  # test eax, eax
        bytes.fromhex("750d"),  # jnz done, with the run-time's error
        bytes.fromhex("837f20") + bytes([OLD]),  # cmp dword [rdi+32], 35: the field ptxVersion
        bytes.fromhex("7d07"),  # jge done
        bytes.fromhex("c74720") + struct.pack("<I", OLD),  # mov dword [rdi+32], 35
        bytes.fromhex("c3"),  # done: ret
        _FIRST_INSTRUCTION,  # original: then a jump to its second instruction
    ]
)
WRAPPER_SIZE = 40
# mov qword [rdi], 0; mov rax, rdi; ret. The caller gives the Status's address, and OK is null.
_RETURN_OK = bytes.fromhex("48c707000000004889f8c3")
# xor eax, eax; ret. And mov eax, 1; ret.
_RETURN = {False: bytes.fromhex("31c0c3"), True: bytes.fromhex("b801000000c3")}

_NO_XLA_DEVICE = b"no supported devices found for platform %s"
XLA_REFUSAL = b"XLA cannot use a 3.0 card (platform %s)"


def lowered_gate(library: str, file: Elf) -> list[Edit]:
    """Nothing, for a library that turns no card away."""
    strings = file.section(".rodata")
    if not any(True for _ in strings.find(GATE_MESSAGE)):
        return []
    if len(places := list(strings.find(_GATE))) != 1:
        raise cannot(f"{library} has its minimum capability in {len(places)} places, not in one.")
    gate = strings.offset + places[0] + 1
    edits = [Edit(gate, 3, b"3.0")]
    loads = [(end, goal - gate) for end, goal in _address_loads(file) if gate <= goal <= gate + 3]
    # Some compilers take the address of the string's end, and count back from there.
    insides = [inside for _, inside in loads]
    if (readers := insides.count(0) or insides.count(3)) != 1:
        raise cannot(f"{library} reads its minimum capability in {readers} places, not in one.")
    # The linker lets a string share the end of another. In 1.15, this 5 is TensorRT's version too.
    for end, inside in (load for load in loads if 0 < load[1] < 3):
        twins = (strings.offset + at for at in strings.find(b"3.5\0"[inside:]))
        if not (twin := next((at for at in twins if at != gate + inside), None)):
            raise cannot(f"{library} uses the end of its minimum capability as another string.")
        edits.append(Edit(end - 4, 4, struct.pack("<i", twin - end)))
    return edits


def _address_loads(file: Elf) -> Iterator[tuple[int, int]]:
    """Where each ends, and what it points at. Code and strings lie in the file as in memory."""
    code = file.section(".text")
    for load in _ADDRESS_LOAD.finditer(code.read(0, code.size)):
        end = code.offset + load.end(1)
        yield end, end + int.from_bytes(load[1], "little", signed=True)


@dataclass(frozen=True)
class VersionQuery:
    """The run-time's function that tells the host which PTX a kernel was compiled from.

    CUB chooses its launch sizes by the answer, while its kernels have those of 3.5 compiled in. So
    the function gets a wrapper that raises any lower answer to 3.5.
    """

    offset: int
    segment: range

    def wrapped(self, place: int) -> tuple[bytes, Edit]:
        """The wrapper, which must be put at the offset `place`, and the jump to it."""
        if place not in self.segment or place + WRAPPER_SIZE - 1 not in self.segment:
            raise cannot(f"The GPU code is not loaded together with {ASKS_VERSION}.")
        back = _jump(place + len(_WRAPPER), self.offset + len(_FIRST_INSTRUCTION))
        there = Edit(self.offset, len(_FIRST_INSTRUCTION), _jump(self.offset, place))
        return (_WRAPPER + back).ljust(WRAPPER_SIZE, b"\0"), there


def version_query(library: str, file: Elf, uses_cub: bool) -> VersionQuery | None:
    """None for a library that has no such function and needs none."""
    found = _functions(file, ASKS_VERSION)
    if not found and not uses_cub:
        return None
    if len(found) == 1:
        code, segment = found[0]
        if code.source.read(code.offset, len(_FIRST_INSTRUCTION)) == _FIRST_INSTRUCTION:
            return VersionQuery(code.offset, segment)
    raise cannot(f"{library} does not hold {ASKS_VERSION} in the form that can be wrapped.")


def emptied(file: Elf, name: str, answer: bool | None = None) -> list[Edit]:
    """Makes a function return at once, if it is here: with `answer`, or with an OK Status."""
    new = _RETURN_OK if answer is None else _RETURN[answer]
    fitting = (code for code, _ in _functions(file, name) if code.size >= len(new))
    return [Edit(code.offset, len(new), new) for code in fitting]


def own_folder_first(file: Elf) -> list[Edit]:
    """So that the bridge beside it is found before any CUDA 11 on the user's LD_LIBRARY_PATH."""
    table = file.section(".dynamic")
    return [
        Edit(table.offset + 16 * number, 8, struct.pack("<q", RPATH))
        for number, (tag,) in enumerate(struct.iter_unpack("<q8x", table.read(0, table.size)))
        if tag == RUNPATH
    ]


def listed_as_compiled(file: Elf, architectures: Sequence[int]) -> list[Edit]:
    """Puts 3.0 in the list of those that it has code for, or it would warn that it must compile.

    The last entry gives way: CUDA 10.2 serves no such card, and the code may not read the first.
    """
    strings, listed = (
        file.section(".rodata"),
        struct.pack(f"<{len(architectures)}i", *architectures),
    )
    return [
        Edit(strings.offset + at + len(listed) - 4, 4, struct.pack("<i", NEW))
        for at in (strings.find(listed) if listed else ())
    ]


def plain_xla_refusal(file: Elf) -> list[Edit]:
    strings = file.section(".rodata")
    places = strings.find(b"\0%b\0" % _NO_XLA_DEVICE)
    return [Edit(strings.offset + at + 1, len(_NO_XLA_DEVICE), XLA_REFUSAL) for at in places]


def _functions(file: Elf, name: str) -> list[tuple[Section, range]]:
    """The code of each, and the segment that it is loaded with."""
    return [
        (Section(file.section(".text").source, symbol.value - shift, symbol.size), segment)
        for symbol in file.symbols(re.compile(re.escape(name.encode())))
        for segment, shift in file.code_segments()
        if symbol.section and symbol.value - shift in segment
    ]


def _jump(start: int, goal: int) -> bytes:
    return struct.pack("<Bi", 0xE9, goal - start - 5)
