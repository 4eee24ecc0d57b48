"""Cures that name a driver, for the card and the driver in a log."""

from collections.abc import Iterator

from packaging.version import Version

from tfrevive.doctor.route_cures import Case, card_text, only, quickest
from tfrevive.machine.cards import last_driver_of
from tfrevive.plan.profile_rules import reaches


def right_branch(case: Case) -> Iterator[str]:
    if card := case.patient.main_card:
        last = last_driver_of(card)
        branch = f"branch {last}, the last that serves" if last else "the current one for"
        yield f"The NVIDIA driver to install is {branch} {card_text(card)}. Then restart."


def newer_driver(case: Case) -> Iterator[str]:
    """For a driver that is too old for the CUDA in use."""
    card, driver = case.patient.main_card, case.patient.profile.driver
    if card and driver and last_driver_of(card) == Version(driver).major:
        yield (
            f"Driver {driver} is of the last branch that serves {card_text(card)}, so keep it and"
            " use a TensorFlow that has an older CUDA."
        )
    elif card:
        yield from right_branch(case)
    elif driver:
        doctor = f"`{case.practice.program} doctor`"
        yield f"Install a driver newer than {driver} that still has the card; {doctor} names it."
    if card and driver:
        suiting = only(case.offered, lambda route: route.suits_driver and route.is_ready)
        if sentences := list(quickest(case, suiting)):
            yield from (f"What follows works with driver {driver} as it is.", *sentences)
    elif driver and (cuda := _newest_cuda(case, driver)):
        yield f"Or keep that driver, which can run CUDA {cuda}."


def matching_library(case: Case, library: str | None) -> Iterator[str]:
    """Within one branch, the cure is the same for every card."""
    card, driver = case.patient.main_card, case.patient.profile.driver
    if not (driver and library) or Version(library).major == Version(driver).major:
        return
    remove = (
        f"take the libcuda of {library} off the library path. In a container, it is usually in the"
        " compat folder of CUDA, which LD_LIBRARY_PATH or ldconfig names. Outside one, remove that"
        " driver's packages."
    )
    last = card and last_driver_of(card)
    if card and last and Version(driver).major > last:
        yield from right_branch(case)
    elif card and last and Version(library).major > last:
        yield f"Branch {last} is the last driver that serves {card_text(card)}."
        yield f"So keep driver {driver}, and {remove}"
    else:
        yield f"The kernel has driver {driver}. If the driver was just changed, restart."
        yield f"Otherwise {remove}"


def _newest_cuda(case: Case, driver: str) -> Version | None:
    toolkits = case.practice.catalog.tools["cuda"].values()
    numbers = (it.number for it in toolkits if it.driver and reaches(driver, it.driver))
    newest = max(filter(None, numbers), default=None)
    return newest and Version(f"{newest.major}.{newest.minor}")
