import platform

import pytest

from tests.machine.stand_ins import StandInMachine
from tfrevive.machine import queries
from tfrevive.machine.detect import SECURE_BOOT, examine, this_machine
from tfrevive.machine.march import best_march
from tfrevive.machine.profile import Card, OpenClDevice
from tfrevive.machine.profile_file import profile_text, read_profile
from tfrevive.machine.resources import disk_of

OLD_DRIVER = """case "$1" in
*compute_cap*) echo 'Field "compute_cap" is not a valid field to query.'; exit 2;;
*) echo '0000:01:00.0, 0x119F10DE, 418.113, 4036, GeForce GTX 780M';;
esac"""


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    return StandInMachine(tmp_path, monkeypatch)


def found(findings):
    return {finding.id: finding for finding in findings}


def test_with_no_driver_the_pci_id_tells_which_gt_730_it_is(stand_in):
    stand_in.pci("0000:01:00.0", "10de:1287", driver="nouveau")
    stand_in.pci("0000:01:00.1", "10de:0e0f", kind="0x040300")
    stand_in.pci("0000:02:00.0", "1a03:2000")
    stand_in.file(SECURE_BOOT, b"\x06\0\0\0\x01")
    profile, findings = examine(stand_in.root)
    (card,) = profile.cards
    assert (card.name, card.capability, card.kernel_driver) == ("GeForce GT 730", "3.5", "nouveau")
    assert (profile.driver, profile.secure_boot, profile.opencl) == (None, True, None)
    severities = {finding.id: finding.severity for finding in findings}
    assert severities == {"nvidia-smi-missing": "warning", "clinfo-missing": "info"}


def test_an_old_driver_is_asked_again_without_compute_cap(stand_in):
    stand_in.pci("0000:01:00.0", "10de:119f", kind="0x030200", driver="nvidia")
    stand_in.program("nvidia-smi", OLD_DRIVER)
    stand_in.file(SECURE_BOOT, b"\x06\0\0\0\0")
    profile, findings = examine(stand_in.root)
    (card,) = profile.cards
    assert (card.pci_id, card.capability, card.memory_mb) == ("10de:119f", "3.0", 4036)
    assert (profile.driver, profile.secure_boot) == ("418.113", False)
    assert list(found(findings)) == ["clinfo-missing"]


def test_a_new_driver_describes_an_unlisted_card_and_misses_the_old_one(stand_in):
    stand_in.pci("0000:04:00.0", "10de:0ffa")
    stand_in.prints(
        "nvidia-smi",
        "WARNING: infoROM is corrupted at gpu 0000:0A:00.0\n"
        "00000000:0A:00.0, 0xFFFE10DE, 590.48.01, [N/A], NVIDIA Future, 13.0",
    )
    profile, _ = examine(stand_in.root)
    assert [(card.name, card.capability, card.memory_mb) for card in profile.cards] == [
        ("Quadro K600", "3.0", None),
        ("NVIDIA Future", "13.0", None),
    ]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18", "Restart"),
        ("echo 'No devices were found'; exit 6", "status 6"),
        ("kill -SEGV $$", "signal 11"),
        (r"printf '\377\376 junk'", "junk"),
        ("yes", "output limit"),
    ],
)
def test_a_failing_program_is_a_finding(stand_in, script, words):
    stand_in.pci("0000:04:00.0", "10de:0ffa", driver="nvidia")
    banner = b"NVRM version: NVIDIA UNIX x86_64 Kernel Module  470.82.00  Thu Oct 14\nGCC 9.3.0\n"
    stand_in.file("proc/driver/nvidia/version", banner)
    stand_in.program("nvidia-smi", script)
    stand_in.program("clinfo", script)
    profile, findings = examine(stand_in.root)
    assert (profile.cards[0].capability, profile.driver) == ("3.0", "470.82.00")
    assert list(found(findings)) == ["nvidia-smi-failed", "clinfo-failed"]
    assert words in str(findings[0])


def test_a_hung_driver_is_waited_for_once(stand_in, monkeypatch, tmp_path):
    monkeypatch.setattr(queries, "PATIENCE_SECONDS", 0.5)
    stand_in.program("nvidia-smi", f"echo asked >> {tmp_path}/calls; exec sleep 60")
    assert "time limit" in examine(stand_in.root)[1][0].cause
    assert (tmp_path / "calls").read_text() == "asked\n"


def test_a_hung_clinfo_is_a_finding(stand_in, monkeypatch):
    monkeypatch.setattr(queries, "PATIENCE_SECONDS", 0.3)
    stand_in.program("clinfo", "exec sleep 60")
    profile, findings = examine(stand_in.root)
    assert profile.opencl is None
    assert "time limit" in found(findings)["clinfo-failed"].cause


def test_a_program_that_cannot_start_is_a_finding(stand_in):
    stand_in.program("clinfo", "")
    (stand_in.bin / "clinfo").write_bytes(b"\0not a program")
    assert "Cannot run" in found(examine(stand_in.root)[1])["clinfo-failed"].cause


def test_spir_is_read_for_each_device_and_is_not_spirv(stand_in):
    stand_in.prints(
        "clinfo",
        """#PLATFORMS  2
  CL_PLATFORM_NAME  Old AMD
  CL_PLATFORM_NAME  New AMD
[AMD/*]  CL_PLATFORM_NAME  Old AMD
[AMD/0]  CL_DEVICE_NAME  Hawaii
[AMD/0]  CL_DEVICE_TYPE  CL_DEVICE_TYPE_GPU
[AMD/0]  CL_DEVICE_EXTENSIONS  cl_khr_fp64 cl_khr_spir
[AMD/*]  CL_PLATFORM_NAME  New AMD
[AMD/0]  CL_DEVICE_NAME  gfx803
[AMD/0]  CL_DEVICE_TYPE  CL_DEVICE_TYPE_GPU
[AMD/0]  CL_DEVICE_EXTENSIONS  cl_khr_spirv_linkonce_odr
[OCLICD/*]  CL_ICDL_NAME  OpenCL ICD Loader""",
    )
    assert examine(stand_in.root)[0].opencl == (
        OpenClDevice(name="Hawaii", platform="Old AMD", type="gpu", spir=True),
        OpenClDevice(name="gfx803", platform="New AMD", type="gpu", spir=False),
    )


def test_the_quick_look_asks_no_driver(stand_in, tmp_path):
    for name in ("nvidia-smi", "clinfo"):
        stand_in.program(name, f"touch {tmp_path}/asked")
    this_machine()
    assert not (tmp_path / "asked").exists()


@pytest.fixture
def stand_in_mac(stand_in, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "mac_ver", lambda: ("10.12.6", ("", "", ""), "x86_64"))
    return stand_in


def test_a_stand_in_mac(stand_in_mac):
    stand_in_mac.prints(
        "sysctl",
        "machdep.cpu.brand_string: Intel(R) Core(TM) i7-3615QM CPU @ 2.30GHz\n"
        "machdep.cpu.features: SSE3 PCLMULQDQ SSSE3 CX16 SSE4.1 SSE4.2 POPCNT AES XSAVE AVX1.0"
        " RDRAND F16C\nmachdep.cpu.leaf7_features: SMEP RDWRFSGS\nmachdep.cpu.extfeatures: LAHF",
    )
    stand_in_mac.prints("xcode-select", "/Library/Developer/CommandLineTools")
    stand_in_mac.program("xcodebuild", "echo 'requires Xcode'; exit 1")
    stand_in_mac.prints("pkgutil", "package-id: tools\nversion: 8.2.0.0.1.1480973914")
    stand_in_mac.prints(
        "system_profiler",
        "  Chipset Model: NVIDIA GeForce GT 650M\n  VRAM (Total): 1 GB\n  Device ID: 0x0fd5\n"
        "  Displays:\n    Display Serial Number: C02SECRET",
    )
    profile, findings = examine(stand_in_mac.root)
    assert (profile.macos, profile.xcode, findings) == ("10.12.6", "8.2", [])
    assert best_march(profile.cpu_flags) == "ivybridge"
    assert profile.cards == (
        Card(vendor="nvidia", name="NVIDIA GeForce GT 650M", pci_id="10de:0fd5", memory_mb=1024),
    )
    stand_in_mac.prints("xcodebuild", "Xcode 8.2.1\nBuild version 8C1002")
    assert this_machine().xcode == "8.2.1"


def test_a_stand_in_mac_on_which_nothing_answers(stand_in_mac):
    profile, findings = examine(stand_in_mac.root)
    assert (profile.xcode, profile.cpu_flags, profile.cards) == (None, frozenset(), ())
    assert list(found(findings)) == ["system-profiler"]


def test_a_folder_is_on_the_deepest_and_latest_mount(stand_in, tmp_path):
    mounts = (
        f"a / ext4 rw 0 0\nb {tmp_path}/my\\040home autofs rw 0 0\n"
        f"c {tmp_path}/my\\040home nfs4 rw,noexec 0 0\nd {tmp_path}/my tmpfs rw 0 0\n"
    )
    stand_in.file("proc/self/mounts", mounts.encode())
    disk = disk_of(tmp_path / "my home/cache/not-made-yet", stand_in.root)
    assert (disk.filesystem, "noexec" in disk.options, disk.writable) == ("nfs4", True, True)
    assert disk_of(tmp_path / "mine", stand_in.root).filesystem == "ext4"


@pytest.mark.parametrize(
    ("loaded", "licence", "is_open"),
    [
        ("NVIDIA UNIX Open Kernel Module for x86_64  535.104.05  Release Build", "NVIDIA", True),
        ("NVIDIA UNIX x86_64 Kernel Module  470.256.02  Thu May  2", "Dual MIT/GPL", False),
        (None, "Dual MIT/GPL", True),
        (None, "NVIDIA", False),
        (None, None, False),
    ],
)
def test_the_open_kernel_module_is_seen_and_stored(stand_in, tmp_path, loaded, licence, is_open):
    stand_in.pci("0000:01:00.0", "10de:102d")
    if loaded:
        stand_in.file("proc/driver/nvidia/version", f"NVRM version: {loaded}\n".encode())
    if licence:
        stand_in.prints("modinfo", licence)
    (file := tmp_path / "p.toml").write_text(profile_text(examine(stand_in.root)[0]))
    assert read_profile(file).open_module == ("open-module" in file.read_text()) == is_open
