"""Stand-ins for the programs and the sysfs of machines that the tests do not have."""

from tfrevive.machine import queries


class StandInMachine:
    """Only the programs added here exist, and `root` takes the place of /."""

    def __init__(self, folder, monkeypatch):
        self.root, self.bin = folder / "root", folder / "bin"
        self.bin.mkdir()
        monkeypatch.setenv("PATH", str(self.bin))
        monkeypatch.setattr(queries, "SYSTEM_PATH", str(self.bin))

    def program(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n")
        (self.bin / name).chmod(0o755)

    def prints(self, name, text):
        self.program(name, f"cat <<'END'\n{text}\nEND")

    def file(self, path, data):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(data)

    def pci(self, address, pci_id, kind="0x030000", driver=None):
        folder = f"sys/bus/pci/devices/{address}"
        vendor, device = pci_id.split(":")
        for name, text in {"class": kind, "vendor": f"0x{vendor}", "device": f"0x{device}"}.items():
            self.file(f"{folder}/{name}", f"{text}\n".encode())
        if driver:
            (self.root / folder / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
