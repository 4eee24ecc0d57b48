"""cc30-retarget from an empty cache, with the real wheel and NVIDIA's real compiler.

Debian's copy of the compiler takes the place of this machine's driver.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import time
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.integration import retargeted
from tests.integration.inspecting import record_of, statuses
from tests.integration.parts import official_wheel, ptx_compiler
from tests.integration.using import assert_it_trains, assert_ready
from tests.support.command import INVOKE, NOX, call
from tests.support.drivers import driver_runfile
from tests.support.machines import profile
from tests.support.needs import program
from tests.support.wheel_record import assert_record_is_right
from tfrevive.core.elf import Elf, InMemory
from tfrevive.core.errors import ReviveError
from tfrevive.core.files import remove_tree, sha256_of
from tfrevive.retarget.compiler import compiler_for
from tfrevive.retarget.cubin import read_cubin
from tfrevive.retarget.modules import modules_in
from tfrevive.retarget.ptx import rewrite
from tfrevive.wheel.fatbin import CUBIN, containers_in

TARGET = "--target=cc30-retarget"
CHANGED = {retargeted.MAIN, "METADATA", "WHEEL", "RECORD", "RETARGETED.txt"}


@dataclass
class User:
    folder: Path

    @property
    def home(self):
        return self.folder / "home"

    @property
    def env(self):
        driver = ptx_compiler().parent
        return {"TF_REVIVE_HOME": self.home, "LD_LIBRARY_PATH": driver, "CUDA_VISIBLE_DEVICES": ""}

    @property
    def modules(self):
        return sorted(self.home.glob("work/compiled-modules/*.module"))

    def invoke(self, *words, cwd=None, prefix=(), **more):
        return call(*prefix, *INVOKE, *words, cwd=cwd or self.folder, env=self.env, **more)

    def build(self, *flags, **more):
        # Were the driver not found, the build would turn to NVIDIA's site.
        plan = json.loads(self.invoke("plan", "--json", *flags).stdout)
        assert "ptx-compiler" in plan["own_tools"]
        return Path(self.invoke("build", *flags, timeout=3000, **more).stdout.splitlines()[0])

    def original(self, wheel):
        return self.home / "downloads" / record_of(wheel)["inputs"]["tensorflow"]["file"]

    def python(self, wheel):
        version = record_of(wheel)["tools"]["python"]
        return next(self.home.glob(f"tools/python-{version}-*/bin/python"))


@pytest.fixture(scope="module")
def user():
    folder = Path(tempfile.mkdtemp(prefix="tfr-")).resolve()
    yield User(folder)
    remove_tree(folder)


@pytest.fixture(scope="module")
def wheel(user):
    return user.build(TARGET)


def assert_smoke_passes(user, wheel, target):
    program("qemu-x86_64")
    call(*NOX, "-s", "smoke", cwd=user.folder, env=user.env, timeout=1800)
    summary = json.loads((wheel.parent / "smoke.json").read_text())
    assert (summary["wheel"], summary["target"]) == (wheel.name, target)
    found = statuses({check["name"]: check for check in summary["checks"]})
    # 1.13 links the driver's library, so even on the CPU it needs the simulated one.
    fit = "simulated" if "-1.13." in wheel.name else "passed"
    assert (found["fit"], found["GPU code"]) == (fit, "passed")
    assert found["accepts 3.0"] == "simulated"


def assert_converted(user, wheel, folder):
    original = user.original(wheel)
    assert sha256_of(original) == record_of(wheel)["inputs"]["tensorflow"]["sha256"]
    assert_record_is_right(wheel)
    new, old = (retargeted.libraries(it, folder / it.stem) for it in (wheel, original))
    retargeted.assert_cub_plans_for_35(user.python(wheel), new, old)
    retargeted.assert_only_the_gate_reads_another_string(new, old)
    return retargeted.assert_every_kernel_is_converted(wheel, new, old)


def test_from_a_profile_to_a_model_that_trains(user, tmp_path):
    into, machine = tmp_path / "tensorflow", profile(tmp_path, "GeForce GTX 770")
    # Were the driver not found, the build would turn to NVIDIA's site.
    assert "ptx-compiler" in json.loads(user.invoke("plan", "--json", TARGET).stdout)["own_tools"]
    flags = [f"--profile={machine}", f"--into={into}"]
    done = user.invoke("install", *flags, cwd=tmp_path, timeout=3000)
    assert_ready(done, into, "cc30-retarget", "3.0")
    assert "Nothing has changed" in user.invoke("install", *flags, cwd=tmp_path).stderr
    assert_it_trains(into)
    remove_tree(into)


def test_the_wheel_passes_smoke(user, wheel):
    assert wheel.parent == user.folder / "dist/cc30-retarget"
    assert wheel.name.startswith("tensorflow_gpu-2.2.3+retarget.sm30-")
    assert_smoke_passes(user, wheel, "cc30-retarget")
    assert "Nothing has changed" in user.invoke("build", TARGET).stderr


def test_every_kernel_is_sm_30_code_and_the_host_plans_for_35(user, wheel, tmp_path):
    assert assert_converted(user, wheel, tmp_path) == (240, 10281)
    changed = retargeted.changed_members(wheel, user.original(wheel))
    assert changed == {*CHANGED, "libtensorflow_framework.so.2"}


def test_the_record_accounts_for_every_module(user, wheel):
    account = record_of(wheel)["retarget"]
    assert account["rewritten"] == {"ld.global.nc": 77027, "atom.global.max.u64": 1}
    ((nccl,), (unloaded,)) = account["left_out"], account["not_loaded"]
    assert (nccl["module"], unloaded["modules"]) == (128, 181)
    assert "NcclAllReduce" in nccl["ops"]
    # At the usual level, their recursive sums would need more stack than the originals.
    assert [it["module"] for it in account["converted"] if it["opt_level"] < 3] == [24, 106, 113]
    audit = json.loads(user.invoke("audit", "--json").stdout)
    assert (audit["cubin"]["30"], audit["gate"], audit["avx"]) == (240, "3.0", True)


def test_after_a_kill_and_a_full_disk_the_same_wheel_comes_out(user, wheel, tmp_path, no_network):
    # Some of the work is undone, and one finished module is damaged.
    small = sorted(user.modules, key=lambda file: file.stat().st_size)[:80]
    for file in small[1:]:
        file.unlink()
    small[0].write_bytes(small[0].read_bytes()[:-8] + b"damaged!")
    before, env = len(user.modules), {**os.environ, **{k: str(v) for k, v in user.env.items()}}
    with subprocess.Popen([*INVOKE, "build", TARGET, "--jobs=1"], cwd=tmp_path, env=env) as killed:
        while len(user.modules) < before + 10:
            assert killed.poll() is None
            time.sleep(0.02)
        killed.kill()
    kept = {file: file.stat().st_mtime_ns for file in user.modules if file != small[0]}
    assert len(kept) < before + 70

    (tmp_path / "dist").mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o size=20m none dist && exec "$@"'
    prefix = [*no_network, "--mount", "sh", "-c", script, "sh"]
    full = user.invoke("build", TARGET, cwd=tmp_path, prefix=prefix, expect=1)
    assert re.search("No space left on device.*\nFree some disk space", full.stderr)

    own = [f"--set=ptx-compiler={ptx_compiler()}", f"--set=tensorflow={user.original(wheel)}"]
    again = user.build(TARGET, *own, cwd=tmp_path)
    assert (again.name, sha256_of(again)) == (wheel.name, sha256_of(wheel))
    assert kept == {file: file.stat().st_mtime_ns for file in kept}
    assert not [*user.home.glob("work/wheel-*"), *user.home.glob("work/compiling*")]


def test_a_truncated_or_altered_wheel_is_refused(user, wheel, tmp_path):
    copy = Path(shutil.copy(user.original(wheel), tmp_path))
    words = ["build", TARGET, f"--set=tensorflow={copy}"]
    with copy.open("r+b") as stream:
        stream.seek(300_000_000)
        stream.write(b"altered")
        stream.flush()
        assert "and the pinned file has" in user.invoke(*words, cwd=tmp_path, expect=1).stderr
        stream.truncate()
    assert "is cut short" in user.invoke(*words, cwd=tmp_path, expect=2).stderr
    assert not list(tmp_path.glob("dist/**/*.whl"))


def test_the_real_2_3_2_is_refused_for_a_reason_that_is_true(user):
    other = official_wheel("2.3.2")
    refusal = user.invoke("build", TARGET, f"--set=tensorflow={other}", expect=2).stderr
    assert "only PTX is for capability 7.0" in refusal
    audit = user.invoke("audit", "--json", f"--wheel={other}", expect=1)
    assert list(json.loads(audit.stdout)["ptx"]) == ["70"]


def test_the_compiler_comes_out_of_a_stand_in_runfile(user, wheel, tmp_path):
    library = ptx_compiler()
    runfile = tmp_path / "NVIDIA-Linux-x86_64-470.256.02.run"
    runfile.write_bytes(driver_runfile(library.name, library.read_bytes()))
    flags = [TARGET, f"--set=ptx-compiler={runfile}", "--offline"]
    taken = user.invoke("setup-toolchain", *flags).stdout.split()[-1]
    assert sha256_of(Path(taken)) == sha256_of(library)
    assert Path(taken).parent == user.home / "downloads"


def test_an_instruction_that_is_not_rewritten_stops_the_build(cache):
    def compiled(instruction):
        ptx = (
            ".version 6.4\n.target sm_35\n.address_size 64\n.visible .entry k(.param .u64 p) {\n"
            f".reg .b64 %rd<3>;\nld.param.u64 %rd1, [p];\n{instruction} %rd2, [%rd1], %rd1;\nret;}}"
        )
        return read_cubin(compiler.compile(rewrite(ptx.encode(), "k")[0], "module 1", 3)[0])

    cache.create()
    with compiler_for(ptx_compiler(), "any", cache) as compiler:
        assert list(compiled("atom.global.max.u64").kernels) == ["k"]
        with pytest.raises(ReviveError, match=r"(?s)module 1.*requires .target sm_32.*No wheel"):
            compiled("atom.global.min.u64")


def test_a_new_entry_is_byte_for_byte_what_nvcc_wrote_for_sm_30():
    with zipfile.ZipFile(official_wheel("1.4.0")) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/_beam_search_ops.so"))
        section = Elf(InMemory(archive.read(name))).section(".nv_fatbin")
    ((container,), (module,)) = containers_in(section), modules_in(name, section, [])
    (real,) = (placed for placed in container.entries if placed.entry == (CUBIN, 30))
    ours = module.replaced_by(section.read(real.payload, real.end - real.payload)).data
    assert ours[:8] == section.read(container.start, 8)
    assert ours[16:] == section.read(real.start, real.end - real.start)


@pytest.mark.long
def test_a_mirror_gives_the_same_wheel_on_a_machine_with_nothing(user, wheel, no_network):
    mirror, other = user.folder / "mirror", User(user.folder / "other")
    user.invoke("fetch", TARGET, f"--to={mirror}")
    other.folder.mkdir()

    def offline(*words):
        argv = [*no_network, *INVOKE, *words, f"--mirror={mirror}", "--offline"]
        return call(*argv, cwd=other.folder, env={"TF_REVIVE_HOME": other.home}, timeout=3000)

    again = Path(offline("build", TARGET, "--jobs=3").stdout.splitlines()[0])
    assert (again.name, sha256_of(again)) == (wheel.name, sha256_of(wheel))
    assert "Ready" in offline("install", "--into=env").stdout
    other.invoke("clean", "--yes", "--downloads")
    assert not [*other.modules, *other.home.glob("downloads/*.whl")]
    remove_tree(other.folder)
    remove_tree(mirror)


@pytest.mark.long
def test_a_newer_card_keeps_its_official_code(user, wheel, tmp_path):
    both = user.build(TARGET, "--set=capabilities=3.0,6.1", cwd=tmp_path)
    (new,) = retargeted.libraries(both, tmp_path / "new").rglob(retargeted.MAIN)
    (old,) = retargeted.libraries(user.original(wheel), tmp_path / "old").rglob(retargeted.MAIN)
    assert retargeted.kernels_of(new, 61) == retargeted.kernels_of(old, 61)
    assert len(retargeted.kernels_of(new, 30)) == 240


@pytest.mark.long
@pytest.mark.parametrize(
    ("target", "setting", "modules", "less_optimised"),
    [
        ("cc30-retarget", "python=3.7", 240, 3),
        ("cc30-retarget", "python=3.6", 240, 3),
        ("cc30-retarget-tf2.1", "python=3.7", 232, 3),
        ("cc30-retarget-tf2.1", "python=3.6", 232, 3),
        ("cc30-retarget-tf1.15", "python=3.7", 234, 3),
        ("cc30-retarget-tf1.15", "python=3.6", 234, 3),
        ("cc30-retarget", "tensorflow=2.0", 228, 3),
        ("cc30-retarget", "tensorflow=1.14", 246, 3),
        ("cc30-retarget", "tensorflow=1.13", 217, 3),
    ],
)
def test_every_other_wheel_passes_the_same_checks(
    user, tmp_path, target, setting, modules, less_optimised
):
    wheel = user.build(f"--target={target}", f"--set={setting}")
    assert_smoke_passes(user, wheel, target)
    assert assert_converted(user, wheel, tmp_path)[0] == modules
    converted = record_of(wheel)["retarget"]["converted"]
    assert sum(it["opt_level"] < 3 for it in converted) == less_optimised
    user.original(wheel).unlink()
    wheel.unlink()
