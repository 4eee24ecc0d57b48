"""audit, smoke and install, on TensorFlow's own wheels."""

import json
import zipfile

import pytest

from tests.integration.inspecting import checks_in, cuobjdump_counts, statuses
from tests.integration.parts import official_wheel
from tests.integration.using import directly
from tests.support.command import NOX, call
from tests.support.needs import program
from tfrevive.smoke.probing import PROBES

CPU_CHECKS = ["import", "matmul", "convolution", "fit", "save-load"]
NO_CARD = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.fixture
def smoke(invoke, tmp_path):
    program("qemu-x86_64")
    return lambda wheel, *flags, expect: checks_in(
        invoke(
            "smoke", "--json", "--wheel", wheel, *flags, cwd=tmp_path, expect=expect, env=NO_CARD
        )
    )


@pytest.mark.parametrize(
    ("version", "cubins", "facts"),
    [
        ("2.3.2", {"35": 241}, {"ok": False, "cuda": "10.1", "glibc": "2.12", "glibcxx": "3.4.11"}),
        ("2.1.3", {"35": 233}, {"ok": False, "xla": True, "avx": True, "gate": "3.5"}),
        (
            "1.4.0",
            {"30": 171},
            {"ok": True, "xla": False, "avx": False, "gate": "3.0", "cudnn": "6"},
        ),
    ],
)
def test_audit_counts_what_cuobjdump_counts(invoke, tmp_path, version, cubins, facts):
    wheel = official_wheel(version)
    flags = ["--json", "--target=cc30", f"--wheel={wheel}"]
    audit = json.loads(invoke("audit", *flags, cwd=tmp_path, expect=int(not facts["ok"])).stdout)
    assert cubins.items() <= audit["cubin"].items()
    assert {**facts, "cxx11_abi": 0}.items() <= audit.items()
    errors = [finding["id"] for finding in audit["findings"] if finding["severity"] == "error"]
    assert errors == ([] if facts["ok"] else ["no-code-for-card"])
    call(program("unzip"), "-q", wheel, "*.so*", cwd=tmp_path)
    oracle = cuobjdump_counts(*tmp_path.rglob("*.so*"))
    assert (audit["cubin"], audit["ptx"]) == (oracle["cubin"], oracle["ptx"])


def test_2_3_2_computes_on_the_cpu_and_ignores_a_3_0_card(tmp_path):
    program("qemu-x86_64")
    flags = ["--json", "--target=cc30", f"--wheel={official_wheel('2.3.2')}"]
    checks = checks_in(call(*NOX, "-s", "smoke", "--", *flags, cwd=tmp_path, expect=1, env=NO_CARD))
    assert statuses(checks) == {
        **dict.fromkeys(CPU_CHECKS, "passed"),
        **dict.fromkeys(["GPU code", "accepts 3.0", "old CPU"], "failed"),
        "real card": "not run",
    }
    refusal = checks["accepts 3.0"]
    assert refusal["reason"].startswith("Ignoring visible gpu device")
    assert refusal["reason"].endswith("The minimum required Cuda capability is 3.5.")
    assert "invoke build --target=cc30" in refusal["cure"]
    assert "instructions that this CPU lacks" in checks["old CPU"]["reason"]


@pytest.mark.long
def test_2_3_2_accepts_a_3_5_card(smoke):
    flags = ["--set=capabilities=3.5", "--set=march=sandybridge"]
    checks = smoke(official_wheel("2.3.2"), *flags, expect=0)
    assert (checks["GPU code"]["status"], checks["accepts 3.5"]["status"]) == (
        "passed",
        "simulated",
    )
    assert "acceptance, not arithmetic" in checks["accepts 3.5"]["reason"]


def test_1_4_0_accepts_a_3_0_card_and_a_cpu_without_avx(smoke):
    assert statuses(smoke(official_wheel("1.4.0"), "--target=cc30", expect=0)) == {
        **dict.fromkeys([*CPU_CHECKS, "accepts 3.0", "old CPU"], "simulated"),
        "GPU code": "passed",
        "real card": "not run",
    }


@pytest.mark.long
def test_1_15_5s_xla_abort_is_named(smoke):
    check = smoke(official_wheel("1.15.5"), "--target=cc30", expect=1)["accepts 3.0"]
    assert check["status"] == "failed"
    assert "XLA aborts" in check["reason"]
    assert "xla=false" in check["cure"]


@pytest.mark.long
def test_an_open_gate_is_not_enough(smoke, tmp_path):
    original = official_wheel("2.3.2")
    edited = tmp_path / original.name
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(edited, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name == "tensorflow/libtensorflow_framework.so.2":
                message = data.index(b"The minimum required Cuda capability is")
                gate = data.index(b"\x003.5\x00", message - 4096, message + 4096)
                data = data[:gate] + b"\x003.0" + data[gate + 4 :]
            new.writestr(name, data)
    checks = smoke(edited, "--target=cc30", "--set=march=native", expect=1)
    assert checks["accepts 3.0"]["status"] == "simulated"
    assert [name for name, status in statuses(checks).items() if status == "failed"] == ["GPU code"]


USE = """
import ctypes, tensorflow as tf
print(tf.__version__, tf.matmul([[1, 2]], [[3], [4]]).numpy()[0, 0])
version = ctypes.c_int()
ctypes.CDLL("libcublas.so.10").cublasGetProperty(0, ctypes.byref(version))
print(version.value, ctypes.CDLL("libcudnn.so.7").cudnnGetVersion())
mapped = {line.split("/", 1)[1] for line in open("/proc/self/maps") if "/libcud" in line}
print(*sorted(mapped), sep="")
"""
# The computations that a real card gets, on the CPU and against numpy.
CARD_SUMS = """
import numpy, check_tensorflow as check, harness
from harness import expect, pattern
print(expect(check.product(check.CPU), numpy.dot(pattern(48, 64), pattern(64, 32))))
image, window = numpy.array(pattern(24, 24)), numpy.array(pattern(3, 3))
sums = [[(image[r:r + 3, c:c + 3] * window).sum() for c in range(22)] for r in range(22)]
print(expect(check.convolution(check.CPU), sums))
print(numpy.linalg.norm(check.training(check.CPU) - window) < 0.9 * numpy.linalg.norm(window))
"""


@pytest.mark.long
def test_install_makes_an_environment_that_needs_no_cache(invoke, home, tmp_path):
    into, jupyter = tmp_path / "my tf (old)", tmp_path / "jupyter"
    flags = [f"--wheel={official_wheel('2.3.2')}", f"--into={into}", "--kernel"]
    shown = invoke("install", *flags, cwd=tmp_path, env={"JUPYTER_DATA_DIR": jupyter}).stdout
    assert "Loaded libcudart.so.10.1, " in shown
    # All that follows is asked of a second installation, made over the first.
    (into / "venv/notes.txt").write_text("mine")
    invoke("install", flags[1], cwd=tmp_path, env={"JUPYTER_DATA_DIR": jupyter})
    assert (into / "venv/notes.txt").read_text() == "mine"
    assert not list(into.glob("*.kept*"))
    call(into / "venv/bin/saved_model_cli", "--help", cwd=tmp_path)

    script = '. "$1/activate"; python -c "$2"; deactivate; echo "[${LD_LIBRARY_PATH-unset}]"'
    shell = ["env", "-i", "PATH=/usr/bin:/bin", "sh", "-euc"]
    lines = call(*shell, script, "sh", into, USE, cwd=tmp_path).stdout.splitlines()
    assert lines[:2] == ["2.3.2 11", "10 7605"]
    assert [line.rpartition("/")[2] for line in lines[2:4]] == [
        "libcudart.so.10.1.243",
        "libcudnn.so.7.6.5",
    ]
    assert all(f"/{line}".startswith(str(into)) for line in lines[2:4])
    assert lines[-1] == "[unset]"
    assert directly(into, "-c", USE).stdout.splitlines()[:4] == lines[:4]
    assert str(home) not in (into / "venv/pyvenv.cfg").read_text()

    (spec,) = jupyter.glob("kernels/*/kernel.json")
    (tmp_path / "cell.py").write_text(
        "import ctypes\nprint(ctypes.CDLL('libcudnn.so.7').cudnnGetVersion())"
    )
    jupyter_run = [
        into / "venv/bin/python",
        "-m",
        "jupyter_client.runapp",
        f"--kernel={spec.parent.name}",
    ]
    env = {"JUPYTER_DATA_DIR": jupyter, "HOME": tmp_path}
    assert "7605" in call(*jupyter_run, "cell.py", cwd=tmp_path, env=env).stdout

    sums = call(into / "venv/bin/python", "-B", "-c", CARD_SUMS, cwd=PROBES).stdout.splitlines()
    assert sums == ["All 1536 values are right.", "All 484 values are right.", "True"]
