import io
import os
import re
import subprocess
import tarfile
import zipfile

import pytest

from tests.support.binaries import library
from tests.support.needs import program
from tests.support.plans import pin_for
from tfrevive.catalog.model import Download, Parts, Tool
from tfrevive.core.errors import ReviveError
from tfrevive.core.ownership import EVERYTHING, claim
from tfrevive.toolchain import archives
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources


def tar(*members):
    """Each member is (name, content) or (name, link type, link target)."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, *rest in members:
            info = tarfile.TarInfo(name)
            info.mode = 0o755
            if len(rest) == 2:
                info.type, info.linkname = rest
                archive.addfile(info)
            else:
                info.size = len(rest[0])
                archive.addfile(info, io.BytesIO(rest[0]))
    return buffer.getvalue()


@pytest.fixture
def install(server, cache):
    def from_bytes(data, unpack="archive", kind="repository", force=False, **more):
        server.files["download"] = data
        source = Download(pin_for("download", data, server.url), unpack)
        tool = Tool(kind=kind, label="1", source=source, **more)
        provide([tool], cache, Sources(), force=force)
        return tool.folder(cache.tools)

    return from_bytes


def installed(cache):
    return [path.name for path in cache.tools.iterdir() if path.is_dir() and path.name != ".locks"]


def test_an_archive_loses_its_top_folder_and_is_installed_once(install, cache):
    data = tar(("top/run", b"x"), ("top/link", tarfile.SYMTYPE, "/usr/include"))
    folder = install(data)
    assert os.access(folder / "run", os.X_OK)
    assert os.readlink(folder / "link") == "/usr/include"
    (cache.downloads / "download").unlink()
    assert install(data) == folder
    assert not (cache.downloads / "download").exists()


@pytest.mark.parametrize(
    "members",
    [
        lambda out: [("../" * 30 + f"{out}/victim", b"x")],
        lambda out: [("top/door", tarfile.SYMTYPE, str(out)), ("top/door/victim", b"x")],
        lambda out: [("top/a", tarfile.SYMTYPE, f"{out}/victim"), ("top/a", b"x")],
        lambda out: [("top/a", tarfile.LNKTYPE, f"{out}/victim"), ("top/a", b"x")],
    ],
    ids=["dots", "folder link", "file link", "hard link"],
)
def test_an_archive_cannot_write_outside_its_folder(install, cache, tmp_path, members):
    (tmp_path / "victim").write_text("safe")
    with pytest.raises(ReviveError, match="outside its folder"):
        install(tar(("top/first", b"x"), *members(tmp_path)))
    assert (tmp_path / "victim").read_text() == "safe"
    assert installed(cache) == []


@pytest.mark.parametrize("size", [0, 10, 50_000])
def test_a_cut_archive_installs_nothing(install, cache, size):
    with pytest.raises(ReviveError, match="not a whole tar archive"):
        install(tar(("top/a", os.urandom(100_000)))[:size])
    assert installed(cache) == []


def test_an_archive_past_the_size_limit_is_refused(install, monkeypatch):
    monkeypatch.setattr(archives, "LARGEST_UNPACKED", 1000)
    with pytest.raises(ReviveError, match="more than the limit"):
        install(tar(("top/a", bytes(1001))))


def test_a_tool_without_its_expected_files_is_not_installed(install, cache):
    with pytest.raises(ReviveError, match="unpacked without WORKSPACE"):
        install(tar(("top/a", b"x")), expect=("WORKSPACE",))
    assert installed(cache) == []


def test_disk_space_is_checked_before_any_download(install, server):
    with pytest.raises(ReviveError, match="TF_REVIVE_HOME"):
        install(b"x", "program", "bazel", disk_mb=10**9)
    assert server.requests == []
    assert (install(b"x", "program", "bazel", force=True, disk_mb=10**9) / "bin/bazel").exists()


def test_the_licence_is_shown_before_the_download(install, capsys):
    install(b"x", "program", "bazel", licence="the licence's address")
    shown = capsys.readouterr().err
    assert shown.index("the licence's address") < shown.index("Fetching")


def runfile(payload, *options):
    file = payload.with_suffix(".run")
    command = [program("makeself"), *options, payload, file, "stand-in", "./cuda-installer"]
    subprocess.run(command, check=True, capture_output=True)
    return file.read_bytes()


def test_a_runfile_is_unpacked_and_its_installer_is_never_run(install, tmp_path):
    """A real makeself archive, with empty stand-ins in NVIDIA's layout."""
    payload = tmp_path / "payload"
    toolkit, cublas = payload / "builds/cuda-toolkit", payload / "builds/cublas"
    real = toolkit / "targets/x86_64-linux"
    for file in (
        *(toolkit / name for name in ("bin/nvcc", "nvvm/libdevice/libdevice.10.bc")),
        *(real / name for name in ("include/cuda_runtime.h", "lib/libcudart_static.a")),
        *(cublas / name for name in ("include/cublas_v2.h", "lib64/stubs/libcublas.so")),
        real / "lib/stubs/other",
    ):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    (real / "include/broken.h").symlink_to("nowhere")
    library(cublas / "lib64/libcublas.so.10.2.1.243", "-Wl,-soname,libcublas.so.10")
    library(real / "lib/stubs/libcuda.so", "-Wl,-soname,libcuda.so.1")
    (payload / "cuda-installer").write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (payload / "cuda-installer").chmod(0o755)

    folder = install(runfile(payload), "runfile", "cuda")

    assert not (tmp_path / "ran").exists()
    assert sorted(os.listdir(folder / "include")) == ["cublas_v2.h", "cuda_runtime.h"]
    for link in ("libcublas.so.10", "libcublas.so"):
        assert os.readlink(folder / "lib64" / link) == "libcublas.so.10.2.1.243"
    stubs = ["libcublas.so", "libcuda.so", "libcuda.so.1", "other"]
    assert sorted(os.listdir(folder / "lib64/stubs")) == stubs


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


TOOLKIT = ["bin/nvcc", "nvvm/libdevice/x.bc", "include/cuda_runtime.h", "lib64/libcudart_static.a"]


def test_the_runfile_of_10_0_has_another_inside_it(install, tmp_path):
    touch(tmp_path / "inner", *TOOLKIT, "cuda-installer")
    touch(tmp_path / "outer", "cuda-installer", "run_files/NVIDIA-Linux-x86_64-410.48.run")
    (tmp_path / "outer/run_files/cuda-linux.10.0.130.run").write_bytes(runfile(tmp_path / "inner"))
    folder = install(runfile(tmp_path / "outer"), "runfile", "cuda")
    assert all((folder / name).exists() for name in TOOLKIT)
    assert not list(folder.rglob("*.run"))


def test_the_runfile_of_11_has_a_folder_for_each_component(install, tmp_path):
    builds = tmp_path / "payload/builds"
    touch(builds / "cuda_nvcc", *TOOLKIT[:2], "targets/x86_64-linux/include/crt/host.h")
    touch(builds / "cuda_cudart", *TOOLKIT[2:])
    touch(builds, "libcublas/include/cublas_v2.h", "cuda_cupti/extras/CUPTI/include/cupti.h")
    folder = install(runfile(builds.parent), "runfile", "cuda")
    assert sorted(os.listdir(folder / "include")) == ["crt", "cublas_v2.h", "cuda_runtime.h"]
    assert (folder / "extras/CUPTI/include/cupti.h").exists()


def as_of_makeself_2_1(data):
    """NVIDIA's runfiles are of this age, in which the script's length is not a variable."""
    lines = re.search(rb'^skip="(\d+)"', data, re.MULTILINE)[1]
    script, mark, payload = data.partition(b"\n\x1f\x8b")
    script = script.replace(b'skip="%s"' % lines, b"").replace(b'"$skip"', lines)
    return script + mark + payload


@pytest.mark.parametrize("form", ["--gzip", "--xz", "--nocomp", "--nomd5", "old"])
def test_a_runfiles_script_is_not_needed(install, tmp_path, form):
    touch(tmp_path / "payload/builds/cuda-toolkit", *TOOLKIT)
    (tmp_path / "payload/builds/cuda-toolkit/bin/nvcc").write_bytes(content := os.urandom(300_000))
    data = runfile(tmp_path / "payload", form.replace("old", "--gzip"))
    data = as_of_makeself_2_1(data) if form == "old" else data
    broken = data.replace(b"#!/bin/sh\n", b"#!/bin/sh\nexit 1 ", 1)
    assert (install(broken, "runfile", "cuda") / "bin/nvcc").read_bytes() == content


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda data: data[:-1000], "cut short by 1,000 bytes"),
        (lambda data: data[:-1000] + bytes(1000), "does not match the checksum inside it"),
        (lambda data: b"<html>Sign in</html>", "is not a runfile"),
    ],
)
def test_a_damaged_runfile_is_named(install, cache, tmp_path, damage, words):
    touch(tmp_path / "payload/builds/cuda-toolkit", *TOOLKIT)
    (tmp_path / "payload/noise").write_bytes(os.urandom(10_000))
    with pytest.raises(ReviveError, match=words):
        install(damage(runfile(tmp_path / "payload")), "runfile", "cuda")
    assert installed(cache) == []


def test_parts_are_unpacked_over_one_another(server, cache):
    server.files["nvcc"] = tar(*((f"nvcc-archive/{name}", b"") for name in TOOLKIT[:3]))
    server.files["cudart"] = tar(("a/lib/libcudart_static.a", b""), ("a/include/cuda.h", b""))
    pins = tuple(pin_for(name, data, server.url) for name, data in server.files.items())
    tool = Tool(kind="cuda", label="1", source=Parts(pins))
    provide([tool], cache, Sources())
    assert all((tool.folder(cache.tools) / n).exists() for n in [*TOOLKIT, "include/cuda.h"])


def test_bazels_installer_is_unzipped_and_never_run(install):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        opened.writestr("bazel", "a launcher")
        opened.writestr("bazel-real", "the program")
    folder = install(b"#!/bin/bash\nexit 1\n" + archive.getvalue(), "installer", "bazel")
    assert (folder / "bin/bazel").read_text() == "the program"
    with pytest.raises(ReviveError, match="not one of Bazel's installers"):
        install(b"plain", "installer", "cuda")


def test_a_runfile_of_another_layout_says_what_to_do(install, cache, tmp_path):
    (tmp_path / "payload/run_files").mkdir(parents=True)
    with pytest.raises(ReviveError, match="--set cuda=/path"):
        install(runfile(tmp_path / "payload"), "runfile", "cuda")
    assert installed(cache) == []


def test_scratch_files_that_a_kill_left_beside_a_whole_tool_are_removed(install):
    data = tar(("top/file", b"content"))
    folder = install(data)
    (left := folder.with_name(f"{folder.name}.partial")).mkdir()
    claim(left, EVERYTHING)
    assert (install(data) / "file").read_bytes() == b"content"
    assert not left.exists()
