"""Finds the functions of NVIDIA's that a TensorFlow really calls. It has stubs for many more."""

import re
import subprocess

import numpy
from elftools.elf.elffile import ELFFile

from tests.support.needs import program

_NAME = r"(?:__)?cu(?:da|blas|blasLt|solver|sparse|fft|rand|dnn)[A-Z]\w*"
_CALL, _JUMP, _ADDRESS_LOAD = 0xE8, 0xE9, 0x8D


def called_by(libraries):
    return {name for library in libraries for name in _called_by(library)}


def _called_by(library):
    def listing(*argv):
        return subprocess.check_output([program(argv[0]), *argv[1:], library], text=True)

    # Those of another library, and those that another could replace, are called through a table.
    yield from re.findall(rf"(?m) ({_NAME})(?:@\S+)? \+ 0$", listing("readelf", "-rW"))
    rows = re.findall(rf"(?m)^(\w{{16}}) [tT] ({_NAME})$", listing("nm"))
    stubs = {int(address, 16): name for address, name in rows}
    with library.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".text")
        code, start = numpy.frombuffer(section.data(), "u1"), section["sh_addr"]
    # Each of these instructions ends in the distance from its own end to its goal.
    branches = numpy.flatnonzero((code[:-5] == _CALL) | (code[:-5] == _JUMP)) + 1
    loads = numpy.flatnonzero((code[:-6] == _ADDRESS_LOAD) & (code[1:-5] & 0xC7 == 5)) + 2
    places = numpy.concatenate([branches, loads])
    distances = numpy.stack([code[places + i] for i in range(4)], axis=1).view("<i4").ravel()
    yield from (stubs[goal] for goal in numpy.intersect1d(start + places + 4 + distances, [*stubs]))
