"""The official wheels, which make a build needless wherever one fits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import tomli

from tfrevive.doctor.described_machine import Patient
from tfrevive.plan.profile_rules import reaches, runs_on


@dataclass(frozen=True, kw_only=True)
class OfficialWheel:
    version: str
    capabilities: Sequence[str]
    ptx: str
    """The driver compiles this for any newer card."""
    glibc: str
    cuda: str
    driver: str
    pip_needs: str | None = None
    """The Python releases that pip finds it for, in words."""
    pins_below: Mapping[str, str] = field(default_factory=dict)
    """What pip must also be told for a card below each capability."""
    python: str | None = None
    file: str | None = None
    """With `python`, for a release that needs `install` to gather its old libraries."""

    def serves(self, capability: str) -> bool:
        return runs_on(self.capabilities, capability) or reaches(capability, self.ptx)

    def commands(
        self, program: str, capability: str | None, target_flags: Sequence[str]
    ) -> list[list[str]]:
        """`target_flags` tell `install` which machine to check the wheel against."""
        if not (self.python and self.file):
            if not capability:
                return [["pip", "install", f"tensorflow=={self.version}"]]
            pins = [pin for floor, pin in self.pins_below.items() if not reaches(capability, floor)]
            return [["pip", "install", f"tensorflow[and-cuda]=={self.version}", *pins]]
        download = ["pip", "download", "--no-deps", "--python-version", self.python]
        return [
            [*download, "--platform", "manylinux2014_x86_64", f"tensorflow=={self.version}"],
            [program, "install", "--wheel", self.file, "--into", "tensorflow-env", *target_flags],
        ]


def official_wheel(patient: Patient, capability: str | None) -> OfficialWheel | None:
    """The newest that runs on the patient's system, and on a card of that capability if given."""
    profile = patient.profile
    if (profile.system, profile.architecture) != ("Linux", "x86_64") or patient.lacks_avx:
        return None
    rows = tomli.loads(Path(__file__).with_name("official.toml").read_text("utf-8"))["wheel"]
    for wheel in (OfficialWheel(**row) for row in rows):
        loads = patient.source == "name" or reaches(profile.glibc, wheel.glibc)
        if loads and (capability is None or wheel.serves(capability)):
            return wheel
    return None
