import random
import re
import struct
import subprocess
import zipfile
from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.binaries import CUBIN, PTX, container, gpu_wheel, library, wheel
from tests.support.needs import program
from tfrevive.core.elf import Damaged, Section, open_reader
from tfrevive.core.errors import BadInput
from tfrevive.package import fatbin, zip_member
from tfrevive.package.contents import read_binary
from tfrevive.package.reading import read_contents

CODE = container((CUBIN, 30), (PTX, 30)) + container((PTX, 70), (CUBIN, 30), (CUBIN, 70))


def in_memory(data):
    return SimpleNamespace(size=len(data), read=lambda at, length: bytes(data[at : at + length]))


def read_fatbin(data):
    return fatbin.read_fatbin(Section(in_memory(data), 0, len(data)))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    cudart = library(
        folder / "libcudart.so.8.0",
        "-Wl,-soname,libcudart.so.8.0",
        source="int cudaFree(void) { return 0; }",
    )
    source = (
        "#include <stdio.h>\nint cudaFree(void); int f(char* s) { return cudaFree() + puts(s); }"
    )
    sections = {".nv_fatbin": CODE, "__nv_relfatbin": container((CUBIN, 61))}
    return library(
        folder / "sample.so", cudart, "-Wl,-rpath,/a:$ORIGIN", source=source, sections=sections
    )


def test_a_library_reads_as_readelf_reads_it(sample):
    (binary,) = read_contents(sample).binaries
    listing = subprocess.check_output([program("readelf"), "-dV", sample], text=True)
    assert binary.needed == re.findall(r"Shared library: \[(.*)\]", listing)
    assert binary.symbol_versions == set(re.findall(r"Name: (\S+)  Flags", listing)) != set()
    assert binary.search_paths == ["/a", "$ORIGIN"]
    assert binary.cuda_symbols == {"cudaFree"}
    assert (binary.code.counts(CUBIN), binary.code.counts(PTX)) == ({30: 2, 70: 1}, {30: 1, 70: 1})


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_wheels_counts_are_summed_over_its_libraries(sample, tmp_path, method):
    members = dict.fromkeys(["a/one.so", "a/two.so.2.3", "a/ignored.so.txt"], sample.read_bytes())
    contents = read_contents(wheel(tmp_path, members, method=method))
    assert contents.code.counts(CUBIN) == {30: 4, 70: 2}
    assert (contents.cuda, contents.wheel.python) == ("8.0", "3.8")


@pytest.mark.parametrize("name", ["tensorflow-2.3.2-cp38-cp38-linux_x86_64 (1).whl", "my tf.zip"])
def test_a_renamed_wheel_is_still_known(tmp_path, name):
    renamed = wheel(tmp_path, {}).rename(tmp_path / name)
    assert read_contents(renamed).wheel.file == "tensorflow-2.3.2-cp38-cp38-linux_x86_64.whl"


@pytest.mark.parametrize(("flags", "avx"), [(["-march=x86-64"], False), (["-mavx"], True)])
def test_avx_is_recognised_in_real_compiler_output(tmp_path, flags, avx):
    source = "".join(f"double f{n}(double* p) {{ return p[{n}]; }}" for n in range(80))
    assert read_contents(library(tmp_path / "x.so", *flags, source=source)).avx is avx


@pytest.mark.parametrize("abi", [0, 1])
def test_the_string_abi_is_recognised_in_real_compiler_output(tmp_path, abi):
    source = "#include <string>\nstd::string f(const char* s) { return std::string(s) + s; }"
    command = [program("g++"), "-shared", "-fPIC", f"-D_GLIBCXX_USE_CXX11_ABI={abi}", "-xc++", "-"]
    subprocess.run([*command, "-o", tmp_path / "x.so"], input=source, text=True, check=True)
    assert read_contents(tmp_path / "x.so").cxx11_abi == abi


def refusal(file):
    with pytest.raises(BadInput) as caught:
        read_contents(file)
    return caught.value.cause


def test_files_that_are_not_wheels_are_refused(tmp_path):
    file = tmp_path / "x.whl"
    assert "does not exist" in refusal(file)
    assert "not a file" in refusal(tmp_path)
    for data in (b"", b"<html>404</html>"):
        file.write_bytes(data)
        assert "neither a wheel nor" in refusal(file)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("inner.whl", "")
    assert "not a wheel" in refusal(file)
    assert "macOS" in refusal(wheel(tmp_path, {"a.so": b"\xcf\xfa\xed\xfe" + bytes(99)}))


def test_damage_is_named(sample, tmp_path):
    good = wheel(tmp_path, {"a.so": sample.read_bytes()}, method=zipfile.ZIP_STORED)
    data = good.read_bytes()
    good.write_bytes(data[:-100])
    assert "truncated" in refusal(good)
    good.write_bytes(data.replace(b"\x01" * 24, b"\x02" * 24))
    assert "a.so is damaged: it fails the archive's own checksum" in refusal(good)
    assert "a.so is damaged" in refusal(wheel(tmp_path, {"a.so": sample.read_bytes()[:-200]}))
    assert "bad container" in refusal(gpu_wheel(tmp_path, CODE[:-8]))


def test_a_zip_bomb_is_refused_before_it_is_inflated(tmp_path):
    file = wheel(tmp_path, {"a.so": b"x"})
    data = bytearray(file.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 4_000_000_000)
    file.write_bytes(data)
    assert "unpacks to 4.0 GB, past the limit of 100.0 MB" in refusal(file)


def test_a_member_larger_than_it_claims_is_not_inflated_further(tmp_path):
    file = wheel(tmp_path, {"a.so": bytes(20_000_000)})
    data = bytearray(file.read_bytes())
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, 100)
    file.write_bytes(data)
    assert "checksum" in refusal(file)


def test_endless_headers_are_refused(monkeypatch):
    monkeypatch.setattr(fatbin, "MOST_HEADERS", 10)
    for data in (container(*[(PTX, 30)] * 11), container() * 11, (container() + bytes(8)) * 11):
        with pytest.raises(Damaged, match="limit"):
            read_fatbin(data)


@pytest.mark.parametrize("gap", [8, 16, 24, 1000, 5_000_000])
def test_a_gap_of_any_length_costs_no_header(monkeypatch, gap):
    monkeypatch.setattr(fatbin, "MOST_HEADERS", 4)
    data = (container((CUBIN, 30)) + bytes(gap)) * 2
    assert read_fatbin(data).counts(CUBIN) == {30: 2}


ENTRIES = st.lists(st.tuples(st.sampled_from([PTX, CUBIN]), st.integers(20, 90)), max_size=6)


@given(st.lists(st.tuples(ENTRIES, st.integers(0, 3)), max_size=6))
def test_any_fatbin_is_counted_exactly(containers):
    code = read_fatbin(b"".join(container(*e) + bytes(8 * padding) for e, padding in containers))
    for kind in (PTX, CUBIN):
        wanted = Counter(a for entries, _ in containers for k, a in entries if k == kind)
        assert code.counts(kind) == wanted


def damaged(data, seed):
    """A few bytes overwritten, mostly near the two ends, where the tables are."""
    chance, copy = random.Random(seed), bytearray(data)
    for _ in range(chance.randint(1, 8)):
        at = chance.choice([chance.randrange(min(2000, len(data))), chance.randrange(len(data))])
        copy[at if chance.random() < 0.5 else -at] = chance.choice([0, 1, 0x7F, 0xFF])
    return copy[: chance.randrange(len(data))] if chance.random() < 0.1 else copy


def test_a_damaged_library_is_read_or_refused_and_nothing_else(sample):
    data, outcomes = sample.read_bytes(), Counter()
    for seed in range(4000):
        try:
            outcomes[type(read_binary("x", in_memory(damaged(data, seed)))).__name__] += 1
        except Damaged:
            outcomes["refused"] += 1
    assert min(outcomes["Binary"], outcomes["refused"]) > 500


def test_a_damaged_wheel_gives_the_right_counts_or_none(sample, tmp_path):
    file = wheel(tmp_path, {"a.so": sample.read_bytes()})
    data, refused = file.read_bytes(), 0
    for seed in range(1500):
        file.write_bytes(damaged(data, seed))
        try:
            assert read_contents(file).code.counts(CUBIN) == {30: 2, 70: 1}, seed
        except BadInput:
            refused += 1
    assert refused > 1000


@settings(max_examples=40)
@given(st.integers(0, 99), st.lists(st.tuples(st.integers(0, 99_999), st.integers(0, 9000))))
def test_a_compressed_member_reads_like_the_original_in_any_order(tmp_path_factory, seed, reads):
    chance = random.Random(seed)
    data = b"".join(chance.randbytes(chance.choice([1, 50])) * 200 for _ in range(600))[:110_000]
    file = wheel(tmp_path_factory.mktemp("member"), {"a": data})
    with pytest.MonkeyPatch.context() as patch, open_reader(file) as source:
        patch.setattr(zip_member, "BLOCK", 4096)
        patch.setattr(zip_member, "_INPUT_STEP", 64)
        with zipfile.ZipFile(file) as archive:
            member = zip_member.open_member(source, archive.getinfo("a"))
        for at, length in reads:
            assert member.read(at, length) == data[at : at + length]
