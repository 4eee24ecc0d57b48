import pytest

from tests.integration.environment.owner import Owner


@pytest.fixture
def owner(tmp_path):
    return Owner(tmp_path)
