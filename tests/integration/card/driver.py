"""Has NVIDIA's driver compile PTX for this machine's first card, and runs the result."""

import ctypes
import faulthandler
import os
from contextlib import ExitStack, contextmanager
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from typing import NamedTuple

LAUNCH_SECONDS, COMPILE_SECONDS = 30, 900
_MAJOR, _MINOR = 75, 76
_ERROR_LOG, _ERROR_LOG_SIZE = 5, 6


class Refused(Exception):
    pass


class Memory(bytes):
    """An argument that is copied to the card. The kernel gets its address."""


class Launch(NamedTuple):
    arguments: list[bytes]
    blocks: int = 3
    threads: tuple[int, int, int] = (128, 1, 1)
    shared_bytes: int = 0


@contextmanager
def _within(seconds):
    """Ends the process, which frees the card. No exception can interrupt the driver."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


@cache
def _library():
    # Compile every kernel now, and keep none in the user's home.
    os.environ.update(CUDA_MODULE_LOADING="EAGER", CUDA_CACHE_DISABLE="1")
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise Refused("NVIDIA's driver is not installed") from None


def _call(name, *arguments):
    if status := getattr(_library(), name)(*arguments):
        raise Refused(f"{name} gave CUDA error {status}")


@cache
def open_card():
    """Returns its name, its capability, such as 35, and its memory in bytes."""
    card, major, minor, context = c_int(), c_int(), c_int(), c_void_p()
    name, memory = ctypes.create_string_buffer(256), c_size_t()
    _call("cuInit", 0)
    _call("cuDeviceGet", byref(card), 0)
    _call("cuDeviceGetName", name, len(name), card)
    _call("cuDeviceGetAttribute", byref(major), _MAJOR, card)
    _call("cuDeviceGetAttribute", byref(minor), _MINOR, card)
    _call("cuDeviceTotalMem_v2", byref(memory), card)
    _call("cuDevicePrimaryCtxRetain", byref(context), card)
    _call("cuCtxSetCurrent", context)
    return name.value.decode(), 10 * major.value + minor.value, memory.value


@contextmanager
def loaded(ptx):
    open_card()
    module, log = c_void_p(), ctypes.create_string_buffer(2000)
    options = (c_int * 2)(_ERROR_LOG, _ERROR_LOG_SIZE)
    values = (c_void_p * 2)(ctypes.addressof(log), len(log))
    try:
        with _within(COMPILE_SECONDS):
            _call("cuModuleLoadDataEx", byref(module), ptx, len(options), options, values)
    except Refused as error:
        raise Refused(f"{error}: {log.value.decode(errors='replace')}") from None
    try:
        yield module
    finally:
        _library().cuModuleUnload(module)


def find_kernel(module, name):
    kernel = c_void_p()
    _call("cuModuleGetFunction", byref(kernel), module, name.encode())
    return kernel


def run(module, name, launch):
    """Returns what each Memory holds afterwards."""
    with ExitStack() as stack, _within(LAUNCH_SECONDS):
        values, places = [], []
        for argument in launch.arguments:
            if isinstance(argument, Memory):
                address, size = c_uint64(), c_size_t(len(argument))
                _call("cuMemAlloc_v2", byref(address), size)
                stack.callback(_library().cuMemFree_v2, address)
                _call("cuMemcpyHtoD_v2", address, argument, size)
                places.append((ctypes.create_string_buffer(len(argument)), address, size))
                values.append(address)
            else:
                values.append(ctypes.create_string_buffer(argument))
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (launch.blocks, 1, 1, *launch.threads, launch.shared_bytes)
        _call("cuLaunchKernel", find_kernel(module, name), *shape, None, pointers, None)
        _call("cuCtxSynchronize")
        for place in places:
            _call("cuMemcpyDtoH_v2", *place)
        return [copy.raw for copy, _, _ in places]
