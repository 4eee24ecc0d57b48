import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from tests.integration.card import driver
from tfrevive.machine.resources import usable_cores
from tfrevive.retarget.ptx import OLD


@pytest.fixture(scope="module")
def card():
    """Processes that use the card, so that a kernel that hangs or crashes does not end pytest."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context) as pool:
        # A skip even in CI, unlike any other missing part: no registry can supply a card.
        try:
            name, capability, memory = pool.submit(driver.open_card).result()
        except driver.Refused as reason:
            pytest.skip(f"there is no NVIDIA card to use: {reason}")
    if capability < OLD:
        pytest.skip(f"{name} cannot run the original code")
    print(f"\nOn {name}")
    # A gigabyte of the card's memory for each.
    with ProcessPoolExecutor(max(1, min(usable_cores(), memory >> 30)), context) as pool:
        yield pool
