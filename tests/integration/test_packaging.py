"""The steps after Bazel, on real wheels: RPATH removal, the record, the audit and smoke.

The miniature is compiled, and its packaging script then hands over an official wheel, two of whose
libraries have been given an RPATH into the cache.
"""

import base64
import hashlib
import json
import re
import zipfile
from pathlib import Path

import pytest

from tests.integration import parts
from tests.integration.inspecting import checks_in, readelf, record_of, statuses
from tests.support.command import call
from tests.support.needs import long
from tests.support.plans import plan_for

FRAMEWORK = "tensorflow/libtensorflow_framework.so.2"
EXTENSION = "tensorflow/python/_pywrap_tfe.so"
SCRIPT = "tensorflow/tools/pip_package/build_pip_package.sh"
CUDA = ["capabilities=3.5", "march=sandybridge", "tensorflow=demo"]


def with_rpaths(official, folder, patchelf, rpath):
    """Returns the new wheel, and the search path that each changed library had."""
    made, before = folder / official.name, {}
    with zipfile.ZipFile(official) as old, zipfile.ZipFile(made, "w") as new:
        (listing,) = (name for name in old.namelist() if name.endswith(".dist-info/RECORD"))
        record = old.read(listing).decode()
        for info in (info for info in old.infolist() if info.filename != listing):
            name, data = info.filename, old.read(info)
            if name in (FRAMEWORK, EXTENSION):
                (file := folder / "library").write_bytes(data)
                before[name] = call(patchelf, "--print-rpath", file, cwd=folder).stdout.strip()
                call(patchelf, "--add-rpath", rpath, file, cwd=folder)
                data = file.read_bytes()
                digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
                line = f"{name},sha256={digest.decode()},{len(data)}"
                record = re.sub(rf"(?m)^{re.escape(name)},[^\r\n]*", line, record)
            new.writestr(info, data, zipfile.ZIP_STORED)
        new.writestr(listing, record)
    return made, before


@pytest.mark.parametrize(
    ("version", "target", "settings"),
    [
        long("2.3.2", "cc30", ["cuda=11.8.89+runfile", "cudnn=8.6", "bazel=6.5"]),
        long("2.14.1", "cc35", []),
    ],
)
def test_an_official_wheel_goes_through_every_step(
    invoke, stand_in_pins, patch, home, tmp_path, version, target, settings
):
    settings = [*settings, *CUDA]
    flags = [f"--target={target}", f"--toolchains={stand_in_pins}"]
    flags += (f"--set={text}" for text in settings)
    invoke("setup-toolchain", *flags, cwd=tmp_path)
    patchelf = plan_for(target).layout.helper("patchelf")
    official = parts.official_wheel(version)
    handed, before = with_rpaths(official, tmp_path, patchelf, home / "tools/gcc/lib")
    # The build runs with no network, so what its proof installs is saved first.
    invoke("fetch", f"--wheel={official}", *flags, "--to=mirror", cwd=tmp_path)
    hand_over = patch(SCRIPT, "stage=$(mktemp -d)\n", f'install -Dt "$out" {handed}; exit\n')
    offline = ["--mirror=mirror", "--offline"]
    result = invoke("build", *flags, hand_over, *offline, cwd=tmp_path, timeout=1800)

    wheel = Path(result.stdout.splitlines()[0])
    assert wheel.parent == tmp_path / "dist" / target
    assert re.match(rf"tensorflow(_gpu)?-{version}-0[0-9a-f]{{8}}-cp3", wheel.name)
    assert record_of(wheel)["capabilities"] == ["3.5"]
    call("sha256sum", "--check", f"{wheel.name}.sha256", cwd=wheel.parent)
    with zipfile.ZipFile(official) as old, zipfile.ZipFile(wheel) as new:
        sums = [{i.filename: i.CRC for i in z.infolist() if not i.is_dir()} for z in (old, new)]
        assert sums[0].keys() == sums[1].keys()
        changed = {name for name, crc in sums[0].items() if crc != sums[1][name]}
        assert {name for name in changed if ".dist-info/" not in name} == set(before)
        for name, rpath in before.items():
            assert f"path: [{rpath}]" in readelf("-d", new.extract(name, tmp_path))

    audit = json.loads(invoke("audit", "--json", cwd=tmp_path).stdout)
    assert (audit["file"], audit["ok"]) == (str(wheel), True)
    assert "stray-rpath" not in [finding["id"] for finding in audit["findings"]]
    smoke = invoke("smoke", "--json", *offline, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": ""})
    assert statuses(checks_in(smoke)) == {
        **dict.fromkeys(["import", "matmul", "convolution", "fit", "save-load"], "passed"),
        "GPU code": "passed",
        "accepts 3.5": "simulated",
        "real card": "not run",
        "old CPU": "simulated",
    }
