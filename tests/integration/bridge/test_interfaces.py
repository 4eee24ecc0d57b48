"""The bridge against the headers on its two sides, and over the real libraries of CUDA 10.2."""

import ctypes
import json
import re
import sys

import pytest

from tests.integration.bridge import building
from tests.integration.bridge.comparing import differences, signatures
from tests.integration.bridge.headers import cuda_10_2, cuda_11_2, cudnn_8_2
from tests.support.binaries import library
from tests.support.command import call
from tests.support.needs import program
from tfrevive.retarget.bridging import SPANS, same_functions

pytestmark = pytest.mark.long

HEADERS = [
    *("cuda_runtime_api.h", "cublas_v2.h", "cublasLt.h"),
    *("cusolverDn.h", "cusparse.h", "cufftXt.h", "curand.h"),
]
# Only cuSOLVER's iterative solvers give these statuses, and TensorFlow calls none of them.
NEVER_GIVEN = "CUSOLVER_STATUS_IRS_"
# Each function of 10.2's that the bridge calls becomes one that keeps its arguments.
RECORDER = "long long seen[32]; char given[1024]; int given_size;\n"
RECORD = "int {name}({parameters}) {{ {keeping} {giving} return 0; }}\n"
GIVE = "for (int i = 0; i < given_size; i++) ((char *)p0)[i] = given[i];"


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    declared = "".join(file.read_text("latin-1") for file in cuda_11_2().glob("cu*.h"))
    names = building.declared_in_10_2() & set(re.findall(r"(\w+)\s*\(", declared))
    compared = {*same_functions(), *building.translated(), "cudaPointerGetAttributes"}
    wanted = (it for it in names if it in compared or it.startswith(("cufft", "curand")))
    return signatures(wanted, HEADERS, cuda_11_2(), tmp_path_factory.mktemp("new"))


@pytest.fixture(scope="module")
def old(new, tmp_path_factory):
    return signatures(new, ["cuda_10_2.h"], cuda_10_2(), tmp_path_factory.mktemp("old"), "c++")


def test_what_is_forwarded_is_the_same_and_what_differs_is_not_forwarded(new, old):
    found = {
        name: sorted({it for it in differences(new[name], old[name]) if NEVER_GIVEN not in it})
        for name in new
    }
    products = ["cublasGemmEx", "cublasGemmBatchedEx", "cublasGemmStridedBatchedEx"]
    assert {name: some for name, some in found.items() if some} == {
        "cudaGetDeviceProperties": ["cudaDeviceProp has other members"],
        "cudaPointerGetAttributes": ["cudaPointerAttributes has other members"],
        **{name: ["cublasComputeType_t is cudaDataType there"] for name in products},
        "cusparseCsrmvEx": ["CUSPARSE_ALG_MERGE_PATH is 1 there, not 0"],
        "cusparseCsrmvEx_bufferSize": ["CUSPARSE_ALG_MERGE_PATH is 1 there, not 0"],
    }
    assert not any(found.get(name) for name in same_functions())
    assert not same_functions() & building.translated()
    # nvcc calls these itself. TensorFlow's source has one stub of each for every CUDA.
    assert all(name.startswith("__cuda") for name in same_functions() - new.keys())
    print(f"\n{len(same_functions() & new.keys())} forwarded, {len(new)} compared")


def test_cudnn_8_1_is_what_2_6_expects_of_8_2_but_for_the_front_end(cache, tmp_path):
    ours = building.real_tool("cudnn", "8.1.0+cuda10.2", cache) / "include"
    text = "".join(file.read_text() for file in ours.glob("cudnn_*.h"))
    names = set(re.findall(r"CUDNNWINAPI\s+(cudnn\w+)\(", text))
    new, old = (
        signatures(names, [folder / "cudnn.h"], cuda_11_2(), tmp_path / label)
        for label, folder in (("new", cudnn_8_2()), ("old", ours))
    )
    assert len(names) > 200
    differing = {name for name in names if any(differences(new[name], old[name]))}
    assert all(name.startswith("cudnnBackend") for name in differing), differing


# It loads each in a process of its own, since pytest's has no such library path.
WHERE_FOUND = """
import ctypes, json, os, sys
class Place(ctypes.Structure):
    _fields_ = [("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3)]
bridge, place, found = ctypes.CDLL(sys.argv[1]), Place(), {}
for name in sys.argv[2:]:
    ctypes.CDLL("libdl.so.2").dladdr(getattr(bridge, name), ctypes.byref(place))
    found[name] = os.path.basename(place.file.decode())
print(json.dumps(found))
"""


def test_through_the_bridge_only_forwarded_names_reach_the_real_libraries(cache, tmp_path):
    real = building.real_tool("cuda-runtime", "10.2.89", cache) / "lib"
    bridge, every = building.bridge_in(tmp_path), building.declared_in_10_2() | same_functions()
    for span in (span for span in SPANS if span.below):
        names = sorted(filter(span.has, every))
        argv = [sys.executable, "-c", WHERE_FOUND, bridge / span.name, *names]
        found = json.loads(call(*argv, cwd=tmp_path, env={"LD_LIBRARY_PATH": real}).stdout)
        assert found == {it: span.below if it in same_functions() else span.name for it in names}
        exported = call(program("nm"), "-D", real / span.below, cwd=tmp_path).stdout
        assert all(f" {name}@" in exported for name in filter(span.has, building.translated()))


# ---- The translations, over stand-ins that record what reaches them


@pytest.fixture(scope="module")
def loaded(old, tmp_path_factory):
    """By the bridge's name for it: a library of the bridge, and the recorder below it."""
    folder = tmp_path_factory.mktemp("recorded")
    bridge, libraries = building.bridge_in(folder / "bridge"), {}
    for span in (span for span in SPANS if span.below):
        source = RECORDER + "int cudaDeviceGetAttribute(int *p, int n) { *p = n == 75 ? 3 : 0; }\n"
        for name in filter(span.has, building.translated() & old.keys()):
            sizes = [it.size or 8 for it in old[name].parts[1:]]
            source += RECORD.format(
                name=name,
                parameters=", ".join(
                    f"{'int' if n == 4 else 'long'} p{i}" for i, n in enumerate(sizes)
                ),
                keeping="".join(f"seen[{i}] = p{i};" for i in range(len(sizes))),
                giving=GIVE,
            )
        file = library(folder / span.below, f"-Wl,-soname,{span.below}", source=source)
        below = ctypes.CDLL(file)
        libraries[span.name] = ctypes.CDLL(bridge / span.name), below
    return libraries


@pytest.fixture
def crossing(loaded, new, old):
    """Calls a function with some named values. Gives the names that arrive, or the status."""

    def cross(name, given):
        bridge, below = loaded[next(span.name for span in SPANS if span.has(name))]
        ours, theirs = new[name].parts[1:], old[name].parts[1:]
        # Every other argument is a number of its own, which must arrive in its own place.
        values = [
            dict(kind.parts)[given[i]] if i in given else 100 + i + (kind.size != 4) * 2**40
            for i, kind in enumerate(ours)
        ]
        if status := getattr(bridge, name)(*map(ctypes.c_long, values)):
            return {number: text for text, number in new[name].parts[0].parts}[status]
        seen = (ctypes.c_long * len(values)).in_dll(below, "seen")
        assert all(seen[i] == value for i, value in enumerate(values) if i not in given)
        return {i: {n for n, number in theirs[i].parts if number == seen[i]} for i in given}

    return cross


def places_of(signature, *type_names):
    return [i for i, kind in enumerate(signature.parts[1:]) if kind.name in type_names]


@pytest.mark.parametrize("name", ["GemmEx", "GemmBatchedEx", "GemmStridedBatchedEx"])
def test_a_products_precision_becomes_a_data_type(crossing, new, name):
    signature = new[name := f"cublas{name}"]
    (precision,), data = (
        places_of(signature, "cublasComputeType_t"),
        places_of(signature, "cudaDataType"),
    )
    for text, _ in signature.parts[1 + precision].parts:
        width = text.split("_")[2]
        for kind in [f"CUDA_R_{width}", *([f"CUDA_C_{width}"] if width in ("32F", "64F") else [])]:
            arrived = crossing(name, {precision: text, **dict.fromkeys(data, kind)})
            assert arrived == {place: {kind} for place in [precision, *data]}
    given = {precision: "CUBLAS_COMPUTE_32F", **dict.fromkeys(data, "CUDA_R_16F")}
    assert crossing(name, given)[precision] == {"CUDA_R_32F"}
    for place in data:
        assert crossing(name, {**given, place: "CUDA_R_16BF"}) == "CUBLAS_STATUS_NOT_SUPPORTED"


def test_each_math_mode_becomes_one_of_10_2s(crossing, new):
    modes = {
        it: crossing("cublasSetMathMode", {1: it})
        for it, _ in new["cublasSetMathMode"].parts[2].parts
    }
    usual = {1: {"CUBLAS_DEFAULT_MATH"}}
    assert modes == {
        **{f"CUBLAS_{mode}_MATH": usual for mode in ("DEFAULT", "PEDANTIC", "TF32_TENSOR_OP")},
        "CUBLAS_TENSOR_OP_MATH": {1: {"CUBLAS_TENSOR_OP_MATH"}},
        "CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION": "CUBLAS_STATUS_NOT_SUPPORTED",
    }


@pytest.mark.parametrize("name", ["cusparseCsrmvEx", "cusparseCsrmvEx_bufferSize"])
def test_the_sparse_algorithm_keeps_its_meaning(crossing, name):
    assert "CUSPARSE_ALG_MERGE_PATH" in crossing(name, {1: "CUSPARSE_ALG_MERGE_PATH"})[1]


def members_of(structure):
    """By name, the bytes that each takes, without the padding after it."""

    def size(kind):
        return (kind.size * size(kind.parts[0])) if kind.kind == "array" else kind.size

    return {name: slice(at, at + size(kind)) for name, at, kind in structure.parts}


@pytest.fixture
def answering(loaded):
    """Has the run-time below give some bytes. Returns what they have become above."""
    bridge, below = loaded["libcudart.so.11.0"]
    count = ctypes.c_int.in_dll(below, "given_size")

    def answer(name, data, size):
        ctypes.memmove((ctypes.c_char * 1024).in_dll(below, "given"), bytes(data), len(data))
        count.value, above = len(data), ctypes.create_string_buffer(b"?" * (size + 8))
        assert getattr(bridge, name)(above, 0) == 0
        assert above.raw[size:-1] == b"?" * 8
        return above.raw[:size]

    yield answer
    count.value = 0


def test_every_property_of_the_card_arrives_under_its_own_name(answering, new, old):
    ours, theirs = (it["cudaGetDeviceProperties"].parts[1].parts[0] for it in (new, old))
    data = bytes(number % 251 for number in range(theirs.size))
    above = answering("cudaGetDeviceProperties", data, ours.size)
    got = {name: above[place] for name, place in members_of(ours).items()}
    assert {name: got.pop(name) for name in members_of(theirs)} == {
        name: data[place] for name, place in members_of(theirs).items()
    }
    assert {name: int.from_bytes(value, "little") for name, value in got.items()} == {
        "persistingL2CacheMaxSize": 0,
        "maxBlocksPerMultiProcessor": 16,
        "accessPolicyMaxWindowSize": 0,
        "reservedSharedMemPerBlock": 0,
    }


@pytest.mark.parametrize(("true", "seen"), [(30, building.PTX_VERSION), (35, 35), (60, 60)])
def test_only_retargeted_code_has_its_ptx_version_raised(answering, new, true, seen):
    kernel = new["cudaFuncGetAttributes"].parts[1].parts[0]
    data, place = bytearray(range(kernel.size)), members_of(kernel)["ptxVersion"]
    data[place] = true.to_bytes(4, "little")
    above = answering("cudaFuncGetAttributes", data, kernel.size)
    data[place] = seen.to_bytes(4, "little")
    assert above == data


def test_a_refusal_has_the_librarys_own_status_and_names_the_function(loaded, new, capfd):
    for name, like in [
        ("cudaPointerGetAttributes", "cudaFree"),
        ("cublasLtMatmul", "cublasCreate_v2"),
        ("cublasAxpyEx", "cublasCreate_v2"),
        ("cusolverDnSpotrs", "cusolverDnCreate"),
        ("cusparseScsrmm2", "cusparseCreate"),
    ]:
        bridge, _ = loaded[next(span.name for span in SPANS if span.has(name))]
        statuses = {number: text for text, number in new[like].parts[0].parts}
        assert re.search("(?i)not_?supported$", statuses[getattr(bridge, name)()])
        assert capfd.readouterr().err == f"tf-revive: {name} is not supported on a 3.0 card.\n"
