"""The changes to a library's host code, without which its new GPU code is ignored or misused."""

import struct
from dataclasses import dataclass

from tfrevive.core.elf import Elf, Section
from tfrevive.retarget.ptx import OLD
from tfrevive.retarget.refusal import cannot
from tfrevive.wheel.binary import GATE_MESSAGE
from tfrevive.wheel.writing import Edit

# The capabilities that the wheel was built for, as strings. It refuses a card below the least.
_GATE = b"\x003.5\x003.7\x00"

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
    return [Edit(strings.offset + places[0] + 1, 3, b"3.0")]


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
