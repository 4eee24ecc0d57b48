"""A stand-in wheel that installs in a moment, and is right only if the card is.

It computes on the CPU, and spoils the result if one small kernel goes wrong on the card.
"""

from tests.support.binaries import CUBIN, container, library
from tests.support.stand_in_wheels import package

PACKAGE = '''
import ctypes
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p

KERNEL = b""".target sm_30
.entry mark(.param .u64 flags) { .reg .b64 %at; .reg .b32 %block;
ld.param.u64 %at, [flags]; mov.u32 %block, %ctaid.x; mad.wide.u32 %at, %block, 1, %at;
st.global.u8 [%at], 1; ret; }"""

def ask(function, *arguments):
    driver, name = ctypes.CDLL("libcuda.so.1"), c_char_p()
    if status := getattr(driver, function)(*arguments):
        driver.cuGetErrorName(status, byref(name))
        raise RuntimeError(name.value.decode())

def build_info():
    return {"host_gcc": "none", "nvcc_gcc": "none"}

def open_cards():
    """The number that each visible card has in the machine."""
    count, place, numbers = c_int(), ctypes.create_string_buffer(16), []
    ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(byref(count))
    for card in range(count.value):
        ask("cuDeviceGetPCIBusId", place, 16, card)
        numbers.append(int(place.value[6:7]))
    return numbers

def factor(device):
    if device < 0:
        return 1
    context, module, kernel, flags = c_void_p(), c_void_p(), c_void_p(), c_void_p()
    ask("cuDevicePrimaryCtxRetain", byref(context), 0)
    ask("cuModuleLoadData", byref(module), KERNEL)
    ask("cuModuleGetFunction", byref(kernel), module, b"mark")
    ask("cuMemAlloc_v2", byref(flags), c_size_t(2))
    ask("cuMemsetD8_v2", flags, 0, c_size_t(2))
    arguments = byref(c_void_p(ctypes.addressof(flags)))
    ask("cuLaunchKernel", kernel, 2, 1, 1, 1, 1, 1, 0, None, arguments, None)
    return sum(ctypes.string_at(flags, 2)) / 2

def matmul(left, right, device=-1):
    scale = factor(device)
    return [[scale * sum(a * b for a, b in zip(row, it)) for it in zip(*right)] for row in left]

def convolve(image, window, device=-1):
    steps, size = range(len(image) - len(window) + 1), len(window)
    weights = [[weight] for row in window for weight in row]
    def at(row, column):
        patch = [value for line in image[row:][:size] for value in line[column:][:size]]
        return matmul([patch], weights, device)[0][0]
    return [[at(row, column) for column in steps] for row in steps]
'''
SEEN = "import tfrevive_demo; print(tfrevive_demo.open_cards())"


def card_wheel(folder, version="1", text=PACKAGE):
    folder.mkdir(parents=True, exist_ok=True)
    kernels = library(folder / "kernels.so", sections={".nv_fatbin": container((CUBIN, 30))})
    return package(
        folder, "tfrevive_demo", text, version, more={kernels.name: kernels.read_bytes()}
    )
