"""Imports the wheel on an emulated CPU of the target's age."""

import shutil
from collections.abc import Mapping

from tfrevive.machine.emulated_cpus import CPUS
from tfrevive.machine.profile import Profile
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.probing import probe
from tfrevive.smoke.report import Check

NAME = "old CPU"


def check_old_cpu(
    environment: Environment, machine: Profile, variables: Mapping[str, str]
) -> Check:
    march = environment.subject.target.march
    if march not in CPUS:
        return Check(NAME, "not run", f"There is no emulated CPU for march={march}.")
    cpu = CPUS[march]
    if cpu.lacks not in machine.cpu_flags:
        return Check(NAME, "not run", f"This CPU is no newer than march={march}.")
    if not (qemu := shutil.which("qemu-x86_64") or shutil.which("qemu-x86_64-static")):
        reason = "qemu-x86_64 is not installed."
        return Check(NAME, "not run", reason, "Install the system's qemu-user package.")
    emulator = [qemu, "-cpu", cpu.qemu_model]
    (check,) = probe(environment, ["import"], variables, emulator=emulator).checks
    where = f"qemu's {cpu.qemu_model}, for march={march}"
    if check.status == "passed":
        return Check(NAME, "simulated", f"It imports on {where}.")
    cure = f"{check.cure} If the real CPU is newer, name it: --set march=sandybridge has AVX."
    return Check(NAME, "failed", f"On {where}: {check.reason}", cure.strip())
