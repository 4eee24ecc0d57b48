import pytest

from tests.integration.conftest import cache, home, invoke, no_network, stand_in_pins
from tests.real.assemble import assemble

__all__ = ["cache", "home", "invoke", "no_network", "stand_in_pins"]


@pytest.fixture(scope="session")
def real_source():
    """The flags that build from the assembled source."""
    return [f"--set={text}" for text in assemble()]
