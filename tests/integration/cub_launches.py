"""Prints the launches that TensorFlow's real CUB host code asks for, to sort 100,000 pairs.

Usage: cub_launches.py LIBRARY SYMBOLS VERSION..., in the wheel's own Python. SYMBOLS is JSON, from
a name to its address. There is no driver, so in this process's memory the run-time's functions are
replaced by stand-ins. That of cudaFuncGetAttributes starts after the function's first five bytes,
which stay as the library has them, and answers with each VERSION in turn.
"""

import ctypes
import json
import mmap
import os
import struct
import sys

library, symbols, versions = sys.argv[1], json.loads(sys.argv[2]), list(map(int, sys.argv[3:]))
WORD = ctypes.c_uint64
loaded = ctypes.CDLL(library)
# The first field of the loader's record is the address that the library was loaded at.
base = WORD.from_address(loaded._handle).value
callbacks, launches = [], []


def stand_in(name, function, skip=0):
    callbacks.append(ctypes.CFUNCTYPE(ctypes.c_int, WORD, WORD, WORD)(function))
    start, goal = base + symbols[name] + skip, ctypes.cast(callbacks[-1], ctypes.c_void_p).value
    page = WORD(start - start % mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(page, WORD(2 * mmap.PAGESIZE), 7) == 0
    ctypes.memmove(start, b"\x48\xb8" + struct.pack("<Q", goal) + b"\xff\xe0", 12)


def put(address, number):
    ctypes.c_int.from_address(address).value = number
    return 0


def launch(grid, _, block):
    launches.append([grid & 0xFFFFFFFF, block & 0xFFFFFFFF])
    return 1  # so that the caller does not go on to the kernel


stand_in("cudaFuncGetAttributes", lambda answer, *_: put(answer + 32, versions[0]), skip=5)
stand_in("cudaGetDevice", lambda answer, *_: put(answer, 0))
stand_in("cudaDeviceGetAttribute", lambda answer, *_: put(answer, 8))
for ending in ("", "WithFlags"):
    name = "cudaOccupancyMaxActiveBlocksPerMultiprocessor" + ending
    stand_in(name, lambda answer, *_: put(answer, 4))
stand_in("cudaPeekAtLastError", lambda *_: 0)
stand_in("__cudaPushCallConfiguration", launch)

sort = ctypes.CFUNCTYPE(ctypes.c_int, *[WORD] * 11)(base + symbols["sort"])
room, somewhere, answers = WORD(1 << 30), 1 << 40, {}
while versions:
    launches = answers[versions[0]] = []
    assert sort(somewhere, ctypes.addressof(room), *[somewhere] * 4, 100000, 0, 32, 0, 0) == 0
    versions.pop(0)
print(json.dumps(answers), flush=True)
os._exit(0)
