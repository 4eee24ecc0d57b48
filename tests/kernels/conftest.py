import pytest

from tests.integration.conftest import cache, home
from tests.kernels.installing import Installer
from tfrevive.core.files import remove_tree

__all__ = ["cache", "home"]


@pytest.fixture(scope="module")
def installer(home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    yield Installer(home, folder)
    remove_tree(folder)
