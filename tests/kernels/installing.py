"""Runs `install` on a machine whose only GPU is a virtual card."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.command import INVOKE, call
from tests.virtual_card.machine import Card, VirtualMachine


@dataclass
class Installation:
    into: Path
    machine: VirtualMachine
    said: str

    @property
    def report(self):
        return json.loads((self.into / "card-report.json").read_text())

    @property
    def checks(self):
        (card,) = self.report["cards"]
        return {check["name"]: check for check in card["checks"]}


@dataclass
class Installer:
    home: Path
    folder: Path

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def run(self, *argv, cwd, machine, expect=0):
        env = {"TF_REVIVE_HOME": self.home, **machine.variables}
        return call(*argv, cwd=cwd, env=env, expect=expect, timeout=3000)

    def install(self, *flags, capability="3.0", cwd=None, expect=0, **driver):
        cwd = cwd or self.new_folder()
        machine = VirtualMachine(cwd / "machine", Card(capability), **driver)
        argv = [*INVOKE, "install", "--into=env", *flags]
        done = self.run(*argv, cwd=cwd, machine=machine, expect=expect)
        return Installation(cwd / "env", machine, done.stdout + done.stderr)
