import pytest

from tests.integration.conftest import cache, home, invoke, no_network
from tests.real.assemble import assemble

__all__ = ["cache", "home", "invoke", "no_network"]


@pytest.fixture(scope="session")
def real_source():
    """The --set values that build from the assembled source."""
    return assemble()
