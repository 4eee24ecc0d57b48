"""The bridge over the real libraries of CUDA 10.2, on any NVIDIA card."""

import struct
from pathlib import Path

import pytest

from tests.integration.bridge import building
from tests.integration.bridge.headers import cuda_11_2
from tests.support.command import call
from tests.support.needs import program
from tfrevive.package.fatbin import PTX, container_of
from tfrevive.runtime.driver import driver_folders

pytestmark = pytest.mark.long

KERNEL = """.visible .entry {}(.param .u64 result)
{{
.reg .b64 %place;
ld.param.u64 %place, [result];
st.u32 [%place], 7;
ret;
}}
"""


def build_program(folder):
    """With the bridge, and the kernels that it is to be given."""
    kernels = "".join(map(KERNEL.format, ("plain", building.DEEP_KERNEL)))
    text = f".version 6.4\n.target sm_30\n.address_size 64\n{kernels}".encode().ljust(1024, b"\0")
    # As nvcc writes one for PTX: at byte 64 comes an empty list of the compiler's options.
    header = struct.pack("<HHIQ4xIHHI8xQ24x", PTX, 0x101, 72, len(text), 64, 4, 6, 30, 0x11)
    building.bridge_in(folder)
    (folder / "kernels").write_bytes(container_of(header + text))
    macros = [f"-DPTX_VERSION={building.PTX_VERSION}", f"-DDEEP_BYTES={building.DEEP_BYTES}"]
    source = Path(__file__).with_name("bridge_on_card.c")
    flags = [*macros, f"-I{cuda_11_2()}", "-Wno-deprecated-declarations"]
    call(program("gcc"), *flags, source, "-ldl", "-o", "program", cwd=folder)


@pytest.mark.parametrize("part", ["properties", "kernels", "products", "sparse"])
def test_what_the_bridge_translates_works_on_a_real_card(card, cache, tmp_path, part):
    real = building.real_tool("cuda-runtime", "10.2.89", cache) / "lib"
    build_program(tmp_path)
    folders = [tmp_path, real, *driver_folders()]
    env = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), "CUDA_CACHE_DISABLE": "1"}
    lines = call("./program", part, cwd=tmp_path, env=env, timeout=3000).stdout.splitlines()
    assert len(lines) >= 4
    assert [line for line in lines if not line.startswith("ok ")] == []
