"""The checks that a wheel goes through, in order."""

from dataclasses import replace
from pathlib import Path

from tfrevive.core.console import step
from tfrevive.core.folders import Cache
from tfrevive.machine.profile import Profile
from tfrevive.runtime.driver import ask_driver
from tfrevive.runtime.environment import Environment
from tfrevive.runtime.filling import temporary_environment
from tfrevive.runtime.needs import is_demo
from tfrevive.smoke.old_cpu import check_old_cpu
from tfrevive.smoke.probing import probe
from tfrevive.smoke.real_card import check_cards, checks_in, sycl_variables
from tfrevive.smoke.report import Check
from tfrevive.smoke.simulation import build_stand_ins, check_simulated_card
from tfrevive.toolchain.sources import Sources
from tfrevive.wheel.audit import audit, errors_once_installed
from tfrevive.wheel.subject import Subject


def prove(
    subject: Subject, machine: Profile, cache: Cache, sources: Sources, log: Path
) -> list[Check]:
    """The checks without which a wheel ignores the card, or without a card fails on the CPU."""
    if subject.target.backend == "sycl" or not subject.contents.wheel:
        return [code_check(subject)]
    with temporary_environment(subject, cache, sources, log) as environment:
        if subject.target.backend == "cpu":
            checks = [code_check(subject), *probe(environment, ["import"], {}).checks]
            return [*checks, check_old_cpu(environment, machine, {})]
        return card_checks(environment, build_stand_ins(environment, cache, sources))


def smoke(
    subject: Subject, machine: Profile, cache: Cache, sources: Sources, log: Path
) -> list[Check]:
    backend, contents = subject.target.backend, subject.contents
    with temporary_environment(subject, cache, sources, log) as environment:
        simulating = backend == "cuda" or contents.linked_cuda
        stand_ins = build_stand_ins(environment, cache, sources) if simulating else None
        without_card = {"CUDA_VISIBLE_DEVICES": ""}
        # Old releases cannot even be imported on a machine that lacks CUDA and the driver.
        if contents.linked_cuda:
            without_card["LD_LIBRARY_PATH"] = str(stand_ins)
        elif contents.sycl:
            without_card |= sycl_variables(subject, cache, sources)
        checks = cpu_checks(environment, without_card)
        if stand_ins and backend == "cuda":
            checks += card_checks(environment, stand_ins)
        else:
            checks.append(code_check(subject))
        if backend != "cpu":
            with step("Looking for real cards"):
                driver = ask_driver()
            checks += checks_in(check_cards(environment, driver, cache, sources), driver)
        with step("Trying the target's CPU"):
            checks.append(check_old_cpu(environment, machine, without_card))
    return checks


def cpu_checks(environment: Environment, variables: dict[str, str]) -> list[Check]:
    names = ["import", "matmul", "convolution", "fit"]
    names += [] if is_demo(environment.subject) else ["save-load"]
    with step("Computing on the CPU"):
        checks = probe(environment, names, variables).checks
    if not environment.subject.contents.linked_cuda:
        return checks
    note = " (on the real CPU, with stand-ins for the CUDA libraries that it links)"
    return [
        replace(check, status="simulated", reason=check.reason + note)
        if check.status == "passed"
        else check
        for check in checks
    ]


def code_check(subject: Subject) -> Check:
    result, cards = audit(subject), ", ".join(subject.target.capabilities)
    if subject.for_cpu_alone:
        cards = ""
    name = "audit" if subject.target.backend == "cpu" or subject.for_cpu_alone else "GPU code"
    if errors := errors_once_installed(subject, result):
        return Check(name, "failed", "\n".join(e.cause for e in errors), errors[0].cure)
    reason = f"It holds code that runs on capability {cards}." if cards else result.verdict
    return Check(name, "passed", reason)


def card_checks(environment: Environment, stand_ins: Path) -> list[Check]:
    with step("Showing the wheel a simulated card"):
        capabilities = environment.subject.target.capabilities
        cards = [check_simulated_card(environment, stand_ins, c) for c in capabilities]
    return [code_check(environment.subject), *cards]
