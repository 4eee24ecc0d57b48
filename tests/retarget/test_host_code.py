"""The changes to host code, run for real. A few lines of C stand in for the CUDA run-time."""

import ctypes
import struct
import sys

import pytest

from tests.support.binaries import library
from tests.support.command import call
from tfrevive.core.elf import Elf, InMemory
from tfrevive.core.errors import ReviveError
from tfrevive.package.writing import Edit, edited
from tfrevive.retarget.host_code import (
    WRAPPER_SIZE,
    emptied,
    lowered_gate,
    own_folder_first,
    version_query,
)

SOURCE = r"""
static int given_version, given_status;
__attribute__((used)) static int answer(int *attributes, void *kernel) {
    attributes[8] = given_version;
    attributes[9] = (long)kernel;
    /* A stack that is not aligned would crash the real one. */
    return (long)__builtin_frame_address(0) % 16 ? -1 : given_status;
}
__asm__(".pushsection .text\n.type cudaFuncGetAttributes, @function\ncudaFuncGetAttributes:\n"
        "FIRST\njmp answer\n.popsection");
__attribute__((visibility("hidden"))) int cudaFuncGetAttributes(int *, void *);
int ask(int version, int status, int *attributes) {
    given_version = version, given_status = status;
    return cudaFuncGetAttributes(attributes, (void *)77);
}
long *make_devices(long *status) { *status = 0x123456789; return status; }
"""
MESSAGE, GATE = "The minimum required Cuda capability is ", "\x003.5\x003.7\x00"


def built(folder, first="mov %rbp, -0x28(%rsp)", layout="noseparate-code"):
    sections = {".nv_fatbin": bytes(100)}
    source = SOURCE.replace("FIRST", first)
    file = library(folder / "a.so", f"-Wl,-z,{layout}", source=source, sections=sections)
    return InMemory(file.read_bytes())


def loaded(source, edits, folder):
    (folder / "new.so").write_bytes(b"".join(edited(source, edits)))
    return ctypes.CDLL(str(folder / "new.so"))


def wrapped(source):
    place = Elf(source).section(".nv_fatbin").offset + 8
    wrapper, jump = version_query("a.so", Elf(source), True).wrapped(place)
    return [Edit(place, WRAPPER_SIZE, wrapper), jump]


def test_the_host_sees_no_version_below_35(tmp_path):
    new = loaded(source := built(tmp_path), wrapped(source), tmp_path)
    for version, status, seen in [(30, 0, 35), (0, 0, 35), (35, 0, 35), (52, 0, 52), (30, 98, 30)]:
        attributes = ctypes.create_string_buffer(48)
        assert new.ask(version, status, attributes) == status
        assert attributes.raw == struct.pack("<32xii8x", seen, 77)


def test_a_function_that_starts_otherwise_is_not_patched(tmp_path):
    with pytest.raises(ReviveError, match="in the form that can be wrapped"):
        wrapped(built(tmp_path, first="nop"))


def test_no_wrapper_is_put_where_it_could_not_run(tmp_path):
    with pytest.raises(ReviveError, match="not loaded together"):
        wrapped(built(tmp_path, layout="separate-code"))


def test_only_a_library_without_cub_may_lack_the_function(tmp_path):
    file = Elf(InMemory(library(tmp_path / "a.so").read_bytes()))
    assert version_query("a.so", file, False) is None
    with pytest.raises(ReviveError, match="does not hold cudaFuncGetAttributes"):
        version_query("a.so", file, True)


def test_an_emptied_function_returns_an_ok_status(tmp_path):
    source, status = built(tmp_path), ctypes.c_long(5)
    new = loaded(source, emptied(Elf(source), "make_devices"), tmp_path)
    new.make_devices.restype = ctypes.c_void_p
    assert new.make_devices(ctypes.byref(status)) == ctypes.addressof(status)
    assert status.value == 0
    assert emptied(Elf(source), "devices") == []


def with_strings(folder, strings, *read):
    """A library whose function number N gives the string at the Nth offset in `read`."""
    text = (strings + MESSAGE).replace("\0", "\\000")
    source = f'static const char strings[] = "{text}";\n' + "".join(
        f"const char *get{number}(void) {{ return strings + {at}; }}\n"
        for number, at in enumerate(read)
    )
    return InMemory(library(folder / "a.so", source=source).read_bytes())


def test_the_gate_is_lowered_and_a_string_that_shares_its_end_is_not(tmp_path):
    source = with_strings(tmp_path, f"{GATE}0.5\0", 1, 2, 3, 5)
    new = loaded(source, lowered_gate("a.so", Elf(source)), tmp_path)
    getters = [ctypes.CFUNCTYPE(ctypes.c_char_p)((f"get{number}", new)) for number in range(4)]
    assert [get() for get in getters] == [b"3.0", b".5", b"5", b"3.7"]
    assert lowered_gate("a.so", Elf(built(tmp_path))) == []


@pytest.mark.parametrize(
    ("strings", "read", "words"),
    [
        ("\0", [1], "has its minimum capability in 0 places"),
        (GATE * 2, [1], "has its minimum capability in 2 places"),
        (GATE, [1, 1], "reads its minimum capability in 2 places"),
        (GATE, [1, 3], "as another string"),
    ],
)
def test_a_gate_that_is_in_any_doubt_is_not_changed(tmp_path, strings, read, words):
    with pytest.raises(ReviveError, match=words):
        lowered_gate("a.so", Elf(with_strings(tmp_path, strings, *read)))


@pytest.mark.parametrize("answer", [True, False])
def test_a_function_can_be_made_to_give_one_answer(tmp_path, answer):
    new = loaded(source := built(tmp_path), emptied(Elf(source), "ask", answer), tmp_path)
    assert new.ask(0, 77, None) == answer


def test_the_bridge_beside_a_library_is_found_before_the_library_path(tmp_path):
    for folder, number in (("wheel", 10), ("elsewhere", 11)):
        (tmp_path / folder).mkdir()
        library(tmp_path / folder / "libcudart.so.11.0", source=f"int cuda = {number};")
    source = (
        "#include <dlfcn.h>\nint cuda(void) {\n"
        'return *(int *)dlsym(dlopen("libcudart.so.11.0", RTLD_NOW), "cuda"); }'
    )
    file = library(tmp_path / "wheel/a.so", "-Wl,-rpath,$ORIGIN,--enable-new-dtags", source=source)
    argv = [sys.executable, "-c", f"import ctypes; print(ctypes.CDLL('{file}').cuda())"]
    env = {"LD_LIBRARY_PATH": tmp_path / "elsewhere"}
    assert call(*argv, cwd=tmp_path, env=env).stdout == "11\n"
    original = InMemory(file.read_bytes())
    file.write_bytes(b"".join(edited(original, own_folder_first(Elf(original)))))
    assert call(*argv, cwd=tmp_path, env=env).stdout == "10\n"
