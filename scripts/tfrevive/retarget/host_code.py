"""The changes to a library's host code, without which its new GPU code is ignored or misused."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass

from tfrevive.core.elf import Elf, Section
from tfrevive.package.contents import GATE_MESSAGE
from tfrevive.package.writing import Edit
from tfrevive.retarget.ptx import OLD, cannot

# The capabilities that the wheel was built for, as strings. It refuses a card below the least.
_GATE = b"\x003.5\x003.7\x00"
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


def lowered_gate(library: str, file: Elf) -> list[Edit]:
    """Nothing, for a library that turns no card away."""
    strings = file.section(".rodata")
    if not any(True for _ in strings.find(GATE_MESSAGE)):
        return []
    if len(places := list(strings.find(_GATE))) != 1:
        raise cannot(f"{library} has its minimum capability in {len(places)} places, not in one.")
    gate = strings.offset + places[0] + 1
    edits = [Edit(gate, 3, b"3.0")]
    loads = [(end, goal - gate) for end, goal in _address_loads(file) if gate <= goal < gate + 3]
    if (readers := sum(not inside for _, inside in loads)) != 1:
        raise cannot(f"{library} reads its minimum capability in {readers} places, not in one.")
    # The linker lets a string share the end of another. In 1.15, this 5 is TensorRT's version too.
    for end, inside in (load for load in loads if load[1]):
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


def emptied(file: Elf, name: str) -> list[Edit]:
    """Makes a function that returns a tensorflow::Status return OK at once, if it is here."""
    fitting = (code for code, _ in _functions(file, name) if code.size >= len(_RETURN_OK))
    return [Edit(code.offset, len(_RETURN_OK), _RETURN_OK) for code in fitting]


def _functions(file: Elf, name: str) -> list[tuple[Section, range]]:
    """The code of each, and the segment that it is loaded with."""
    return [
        (Section(file.section(".text").source, symbol.value - shift, symbol.size), segment)
        for symbol in file.symbols(name)
        for segment, shift in file.code_segments()
        if symbol.section and symbol.value - shift in segment
    ]


def _jump(start: int, goal: int) -> bytes:
    return struct.pack("<Bi", 0xE9, goal - start - 5)
