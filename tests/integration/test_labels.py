"""--artifact with a label, on the miniature."""

import re
import shutil
from pathlib import Path

from tests.integration.inspecting import readelf, record_of
from tests.support.command import call


def test_a_program_brings_its_library_and_runs_wherever_it_is_moved(demo, invoke, home, tmp_path):
    flags = ["--target=demo", "--artifact=//tensorflow/core:product_test"]
    result = invoke("build", *flags, cwd=tmp_path)
    folder = Path(result.stdout.splitlines()[0])
    assert folder.parent == tmp_path / "dist/demo"
    assert sorted(path.name for path in folder.iterdir()) == ["libdemo.so", "product_test"]
    assert "It holds code that runs on capability 5.0" in result.stderr
    assert record_of(folder)["labels"] == ["//tensorflow/core:product_test"]
    call("sha256sum", "--check", f"{folder.name}.sha256", cwd=folder.parent)
    moved = shutil.copytree(folder, tmp_path / "elsewhere")
    assert "path: [$ORIGIN]" in readelf("-d", moved / "product_test")
    call(moved / "product_test", cwd=tmp_path)
    assert "==>" not in invoke("build", *flags, cwd=tmp_path).stderr

    # What the user has put in the folder is set aside with it, not overwritten.
    (folder / "notes.txt").write_text("mine")
    assert invoke("build", *flags, cwd=tmp_path).stdout == result.stdout
    (kept,) = folder.parent.glob("*.rejected/notes.txt")
    assert kept.read_text() == "mine"


def test_a_short_name_gathers_made_files_and_sources_that_hold_no_gpu_code(demo, invoke, tmp_path):
    names = ("generated_header", "c_api.h", "write_header")
    labels = ", ".join(f'"//tensorflow/core:{name}"' for name in names)
    (tmp_path / "mine.toml").write_text(f"[tensorflow.demo]\nartifacts.headers = [{labels}]")
    flags = ["--target=demo", "--toolchains=mine.toml", "--artifact=headers"]
    folder = Path(invoke("build", *flags, cwd=tmp_path).stdout.splitlines()[0])
    assert re.fullmatch(r"headers-0\w{8}", folder.name)
    assert {path.name for path in folder.iterdir()} == {"c_api.h", "generated.h", "write_header"}
    made = call(folder / "write_header", cwd=tmp_path).stdout
    assert made == (folder / "generated.h").read_text()


def test_a_label_that_does_not_exist_fails_before_any_compile(demo, invoke, tmp_path):
    flags = ["--target=demo", "--artifact=//tensorflow/core:libdmeo.so"]
    message = invoke("build", *flags, cwd=tmp_path, expect=1).stderr
    assert "no such target" in message
    assert "Compiling with Bazel" not in message
