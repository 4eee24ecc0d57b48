import subprocess

from tests.support.needs import program
from tfrevive.machine import detect
from tfrevive.machine.detect import system_library, this_machine


def test_library_versions_agree_with_the_systems_own_tools():
    machine = this_machine()
    getconf = subprocess.check_output([program("getconf"), "GNU_LIBC_VERSION"], text=True)
    assert machine.glibc == getconf.split()[1]
    command = [program("readelf"), "-V", system_library("libstdc++.so.6")]
    listing = subprocess.check_output(command, text=True)
    assert f"Name: GLIBCXX_{machine.glibcxx}\n" in listing
    assert f"GLIBCXX_3.4.{int(machine.glibcxx[4:]) + 1}" not in listing
    assert "sse2" in machine.cpu_flags


def test_a_library_is_missing_if_the_loader_does_not_know_it(monkeypatch):
    monkeypatch.setattr(detect, "HOST_LIBRARIES", ("libc.so.6", "libabsent.so.1"))
    assert detect.this_machine().missing_libraries == ("libabsent.so.1",)
