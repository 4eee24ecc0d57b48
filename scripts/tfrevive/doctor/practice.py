"""Where advice is given, and how the commands in it are spelled."""

from dataclasses import dataclass

from tfrevive.catalog.model import Catalog
from tfrevive.core.folders import Cache
from tfrevive.doctor.choice import Choice
from tfrevive.machine.cards import capability_of
from tfrevive.machine.described import Patient
from tfrevive.machine.profile import Profile

FOLDER = "tensorflow-env"


@dataclass(frozen=True, kw_only=True)
class Practice:
    """Where the advice is given, and so where a build would run."""

    catalog: Catalog
    builder: Profile
    cache: Cache
    program: str
    toolchains: str | None = None

    def builds_here(self, choice: Choice, patient: Patient) -> bool:
        """Nothing is cross-compiled, so another system is built for on its own machine."""
        platform = (self.builder.system, self.builder.architecture)
        return patient.source == "machine" or platform == (choice.target.system, "x86_64")

    def build_command(self, choice: Choice, patient: Patient) -> list[str]:
        command = [self.program, "build", "--target", choice.target.name, *self._own_catalogue]
        if patient.file:
            return [*command, "--profile", patient.file]
        settings = map("=".join, choice.settings.items())
        return [*command, *(word for setting in settings for word in ("--set", setting))]

    def install_command(self, route: str, patient: Patient, march: str, card: bool) -> list[str]:
        """What was typed is repeated in its shortest form, since it can be a whole table."""
        command = [self.program, "install", "--into", FOLDER, "--route", route]
        if patient.file:
            command += ["--profile", patient.file]
        elif patient.source == "name":
            if card and (named := patient.main_card or next(iter(patient.profile.cards), None)):
                command += ["--gpu", capability_of(named) or named.pci_id or named.name]
            command += ["--cpu", march] if patient.knows_cpu else []
        return [*command, *self._own_catalogue]

    @property
    def _own_catalogue(self) -> list[str]:
        return ["--toolchains", self.toolchains] if self.toolchains else []
