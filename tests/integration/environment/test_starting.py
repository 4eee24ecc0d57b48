"""The environment's Python, however it is started and wherever the folder has gone."""

import shutil

import pytest

from tests.support.binaries import CUBIN, container, library
from tests.support.command import call
from tests.support.needs import program
from tests.support.stand_in_wheels import WORKING, package

SETTINGS = "import os, sys; print(sys.executable, os.environ['PATH'].split(':')[0], sep='|')"


def cuda(folder, number):
    """Stand-ins for the libraries, whose one function tells them apart."""
    (folder / "bin").mkdir(parents=True)
    for name in ("lib64", "include"):
        (folder / name).mkdir()
    (folder / "bin/nvcc").touch()
    (folder / "version.txt").write_text("CUDA Version 10.1.243")
    for name in ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse"):
        file = folder / f"lib64/lib{name}.so.10.1"
        library(file, f"-Wl,-soname,{file.name}", source=f"int which(void) {{ return {number}; }}")
    return folder


def test_it_needs_no_activate_and_withstands_stray_variables(owner):
    ours, another = cuda(owner.folder / "cuda", 1), cuda(owner.folder / "another", 2)
    code = library(owner.folder / "k.so", sections={".nv_fatbin": container((CUBIN, 30))})
    more = {"k.so": code.read_bytes(), "include/cuda_config.h": '#define TF_CUDA_VERSION "10.1"'}
    owner.wheel = package(owner.folder, "tfrevive_demo", WORKING, more=more)
    owner.first_install(f"--set=cuda={ours}", CUDA_VISIBLE_DEVICES="")
    owner.install("--with=extra", CUDA_VISIBLE_DEVICES="")

    def started(program, script, *variables):
        return call("env", "-i", *variables, program, "-c", script, cwd=owner.folder).stdout

    programs, which = (
        owner.into / "venv/bin",
        "import ctypes; print(ctypes.CDLL('libcudart.so.10.1').which())",
    )
    stray = ["PYTHONHOME=/usr", f"LD_LIBRARY_PATH={another}/lib64", "PATH=/usr/bin"]
    (link := owner.folder / "link").symlink_to(programs / "python")
    for python in (programs / "python", programs / "python3.8", link):
        assert started(python, which) == started(python, which, *stray) == "1\n"
        assert started(python, SETTINGS, *stray) == f"{programs}/python|{programs}\n"
    assert started(link, which, *stray, "TF_REVIVE_OWN_LIBRARIES=1") == "2\n"
    assert (
        owner.shell('"$0/venv/bin/extra"; . "$0/activate"; extra', PYTHONHOME="/usr")
        == "a script\n" * 2
    )


@pytest.mark.parametrize("change", [shutil.move, "cp -r"], ids=["moved", "copied"])
def test_elsewhere_it_says_how_to_mend_it_and_that_works(owner, change):
    owner.into = first = owner.folder / "first"
    owner.first_install("--with=extra")
    owner.into = owner.folder / "second place"
    if callable(change):
        change(first, owner.into)
    else:
        call(*change.split(), first, owner.into, cwd=owner.folder)

    cure = f"repeat the command that installed it, with the folder {owner.into}"
    assert cure in owner.shell('. "$0/activate"', expect=1)
    assert cure in owner.shell('set +e; . "$0/activate" 2>/dev/null; python3 -c pass', expect=1)
    fish = f"{program('fish')} -c \"source '$0/venv/bin/activate.fish'; python3 -c pass\""
    csh = "set prompt = x; source '$0/venv/bin/activate.csh'; python3 -c pass"
    csh = f'{program("tcsh")} -f -c "{csh}"'
    assert cure in owner.shell(fish, expect=1)
    if callable(change):
        assert "To mend it" in owner.shell(f"{csh} || :")

    assert "was unpacked for another folder" in owner.install()
    shutil.rmtree(first, ignore_errors=True)
    certificates = "import ssl; print(ssl.get_default_verify_paths().openssl_cafile)"
    shown = owner.shell(
        f'. "$0/venv/bin/activate"; extra; tfrevive_demo; python -c "{certificates}"'
    )
    assert shown.startswith(f"a script\na script\n{owner.into}/tools/")
    assert not owner.shell(f"{fish}; {csh}")
    assert not owner.kept()
    assert "Nothing has changed" in owner.install()
