"""Judges a retargeted wheel with tools other than the product."""

import json
import mmap
import re
import subprocess
import zipfile
from pathlib import Path

from tests.integration.inspecting import readelf, record_of
from tests.integration.parts import cuobjdump
from tests.support.command import call
from tests.support.needs import program

MAIN = "_pywrap_tensorflow_internal.so"
_LABEL = re.compile(r"\+retarget[\w.]*(?=\.d)")
_ADDRESS_LOAD = re.compile(rb"(?s)[\x48-\x4f]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d](?=(.{4}))")
# Only a kernel has constant bank 0, for its parameters.
_USAGE = re.compile(r"Function (\S+):\n +REG:(\d+) STACK:\S+ SHARED:(\d+) .*CONSTANT\[0\]")


def libraries(wheel, folder):
    call(program("unzip"), "-q", wheel, "*.so*", "-d", folder, cwd=folder.parent)
    # Up to 1.14, everything lies in a folder that is named for the version.
    for data in folder.glob("*.data"):
        data.rename(data.with_name(_LABEL.sub("", data.name)))
    return folder


def kernels_of(library, architecture):
    """For each module: by kernel, its registers and its shared memory."""
    command = [cuobjdump(), "--dump-resource-usage", library]
    # It exits 255 on a file with no GPU code.
    text = subprocess.run(command, capture_output=True, text=True).stdout
    return [
        {name: (int(registers), int(shared)) for name, registers, shared in _USAGE.findall(module)}
        for module in text.split("\nFatbin ")
        if module.startswith("elf") and f"arch = sm_{architecture}\n" in module
    ]


def assert_every_kernel_is_converted(wheel, new, original):
    """`new` and `original` are folders of libraries. Returns the counts of modules and kernels."""
    account, modules, kernels = record_of(wheel)["retarget"], 0, 0
    for library in sorted(original.rglob("*.so*")):
        name, before = str(library.relative_to(original)), kernels_of(library, 35)
        for number in (it["module"] for it in account["left_out"] if it["library"] == name):
            assert all("nccl" in kernel for kernel in before.pop(number))
        after = kernels_of(new / name, 30) if before else []
        assert not before or _ptx_targets(new / name).count("sm_30") == len(after)
        assert [module.keys() for module in after] == [module.keys() for module in before], name
        for old, converted in zip(before, after, strict=True):
            for kernel, (registers, shared) in converted.items():
                assert registers <= 63
                assert shared <= min(old[kernel][1], 48 << 10)
        modules, kernels = modules + len(after), kernels + sum(map(len, after))
    assert (len(account["converted"]), account["kernels"]) == (modules, kernels)
    # A search for the containers' first bytes finds none that the record leaves unmentioned.
    others = len(account["left_out"]) + sum(it["modules"] for it in account["not_loaded"])
    assert sum(map(_containers, original.rglob("*.so*"))) == modules + others
    return modules, kernels


def _ptx_targets(library):
    """NVIDIA's own tool unpacks the PTX that we packed."""
    text = subprocess.check_output([cuobjdump(), "--dump-ptx", library])
    return [target.decode() for target in re.findall(rb"\n\.target (\w+)", text)]


def _containers(library):
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return len(re.findall(re.escape(bytes.fromhex("50ed55ba01001000")), data))


def changed_members(wheel, original):
    def members(file):
        with zipfile.ZipFile(file) as archive:
            unlabelled = (_LABEL.sub("", it) for it in archive.namelist())
            facts = ((it.CRC, it.external_attr, it.date_time) for it in archive.infolist())
            return set(zip(unlabelled, facts, strict=True))

    return {Path(name).name for name, _ in members(wheel) ^ members(original)}


def assert_cub_plans_for_35(python, new, original):
    """With the run-time's answer forced to 3.0, and to others."""
    (new_library,), (old_library,) = new.rglob(MAIN), original.rglob(MAIN)
    listing = subprocess.check_output([program("nm"), old_library], text=True)
    rows = re.findall(r"(?m)^(\w{16}) t ((?:__)?cuda[A-Z]\w+)$", listing)
    symbols = {name: int(address, 16) for address, name in rows}
    sort = re.search(r"(?m)^(\w{16}) . _ZN3cub15DeviceRadixSort9SortPairsIiiEE\w+$", listing)
    symbols["sort"] = int(sort[1], 16)

    env = {"LD_LIBRARY_PATH": _stand_ins_for_linked(old_library, new.parent / "stand-ins")}

    def launches(library):
        script = Path(__file__).with_name("cub_launches.py")
        argv = [python, script, library, json.dumps(symbols), 30, 35, 60]
        return json.loads(call(*argv, cwd=new, env=env).stdout)

    before, after = launches(old_library), launches(new_library)
    # The hazard is real: unpatched, the host would launch other sizes than the kernels expect.
    assert before["30"] != before["35"] != before["60"]
    assert after["30"] == after["35"] == before["35"]
    assert after["60"] == before["60"]


def _stand_ins_for_linked(library, folder):
    """1.13 does not load without CUDA's libraries. Nothing in them is called here."""
    folder.mkdir(exist_ok=True)
    files = [library, *library.parents[1].glob("libtensorflow_framework.so*")]
    listing = subprocess.check_output([program("nm"), "-D", "-u", *files], text=True)
    names = sorted({*re.findall(r"(?m) U ((?:__)?cu\w+)", listing)})
    (folder / "empty.c").write_text("".join(f"void {name}(void) {{}}\n" for name in names))
    for name in {*re.findall(r"\[(libcu\S+)\]", "".join(readelf("-d", it) for it in files))}:
        link = f"-Wl,-soname,{name},--default-symver"
        call(program("gcc"), "-shared", "-fPIC", link, "empty.c", "-o", name, cwd=folder)
    return folder


def assert_only_the_gate_reads_another_string(new, original):
    """The linker lets equal strings, and strings with the same end, share their bytes."""

    def strings_read(folder):
        (library,) = folder.rglob("libtensorflow_framework.so*")
        data = library.read_bytes()
        # In these libraries, an address of code or of a string is its offset in the file.
        for load in _ADDRESS_LOAD.finditer(data):
            goal = load.end(1) + int.from_bytes(load[1], "little", signed=True)
            if text := re.match(rb"[ -~]{1,20}\0", data[goal : goal + 21]):
                yield text[0]

    pairs = zip(strings_read(original), strings_read(new), strict=True)
    assert [pair for pair in pairs if pair[0] != pair[1]] == [(b"3.5\0", b"3.0\0")]
