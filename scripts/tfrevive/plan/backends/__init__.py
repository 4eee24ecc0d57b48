"""The configure answers and Bazel flags that each kind of device adds to a Plan."""

from typing import Protocol

from tfrevive.plan.backends import cpu, cuda, sycl
from tfrevive.plan.layout import Layout


class Backend(Protocol):
    CONFIGS: tuple[str, ...]
    """Each --config that ./configure must turn on."""
    SKIP_TAGS: tuple[str, ...]
    """The tags of tests that cannot pass with this device."""

    def answers(self, layout: Layout) -> dict[str, str]: ...

    def recorded(self, layout: Layout) -> dict[str, str]:
        """The variables that ./configure must have written down, and their values."""

    def flags(self, layout: Layout) -> list[str]: ...


BACKENDS: dict[str, Backend] = {"cuda": cuda, "sycl": sycl, "cpu": cpu}
