"""The checks of an environment that `install` has made, which run in that environment itself."""

import shutil
from collections.abc import Sequence

from tfrevive.core.console import step
from tfrevive.core.environment import SYSTEM_PATH
from tfrevive.core.errors import ReviveError
from tfrevive.core.folders import Cache
from tfrevive.machine.emulated_cpus import CPUS
from tfrevive.machine.profile import Profile
from tfrevive.runtime.driver import driver_folders
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.libraries import check_libraries
from tfrevive.smoke.old_cpu import check_old_cpu
from tfrevive.smoke.probing import probe
from tfrevive.smoke.report import Check
from tfrevive.smoke.simulation import build_stand_ins
from tfrevive.smoke.suite import card_checks, code_check, cpu_checks
from tfrevive.toolchain.sources import Sources


def try_on_cpu(environment: Environment, thorough: bool) -> list[Check]:
    if thorough:
        return _required(environment, cpu_checks(environment, _without_card(environment)))
    with step("Trying the environment"):
        outcome = probe(environment, ["import", "matmul"], _without_card(environment))
    return _required(environment, outcome.checks)


def try_libraries(environment: Environment) -> list[Check]:
    if not environment.subject.library_folders or environment.subject.contents.sycl:
        return []
    return _required(environment, [check_libraries(environment)])


def try_on_machine(
    environment: Environment,
    on_cards: Sequence[Check],
    machine: Profile,
    cache: Cache,
    sources: Sources,
) -> list[Check]:
    """The rest of `smoke`. Nothing is simulated that this machine has for real."""
    target = environment.subject.target
    if target.backend == "cuda" and all(check.status == "not run" for check in on_cards):
        checks = [*_simulated(environment, cache, sources), *on_cards]
    else:
        checks = [code_check(environment.subject), *on_cards]
    return [*checks, *try_on_old_cpu(environment, machine)]


def try_on_old_cpu(environment: Environment, machine: Profile) -> list[Check]:
    march = environment.subject.target.march
    if march not in CPUS or CPUS[march].has_avx or "avx" not in machine.cpu_flags:
        return []
    with step("Trying the target's CPU"):
        return [check_old_cpu(environment, machine, _without_card(environment))]


def try_kernel(environment: Environment) -> list[Check]:
    return _required(
        environment, probe(environment, ["Jupyter"], {}, script="check_jupyter").checks
    )


def _simulated(environment: Environment, cache: Cache, sources: Sources) -> list[Check]:
    """An installation needs no compiler, so none is downloaded for this."""
    reason = "The system has no gcc to compile it with."
    if shutil.which("gcc", path=SYSTEM_PATH):
        try:
            stand_ins = build_stand_ins(environment, cache, sources)
        except ReviveError:
            reason = f"The system's gcc cannot compile it. See {environment.log}"
        else:
            return card_checks(environment, stand_ins)
    return [code_check(environment.subject), Check("simulated card", "not run", reason)]


def _without_card(environment: Environment) -> dict[str, str]:
    # Up to 1.13, TensorFlow links the driver, and cannot be imported without it.
    folders = filter(None, [environment.library_path, *driver_folders()])
    return {"LD_LIBRARY_PATH": ":".join(folders), "CUDA_VISIBLE_DEVICES": ""}


def _required(environment: Environment, checks: Sequence[Check]) -> list[Check]:
    for check in checks:
        if check.status == "failed":
            cause = f"The environment does not work ({check.name}): {check.reason}"
            raise ReviveError(cause, check.cure or f"See {environment.log}")
    return list(checks)
