"""A description of a computer. A plan depends on the machine through this alone."""

from dataclasses import dataclass
from typing import Literal

Vendor = Literal["nvidia", "amd", "intel"]
DeviceType = Literal["gpu", "cpu", "other"]
PCI_VENDORS: dict[str, Vendor] = {"10de": "nvidia", "1002": "amd", "8086": "intel"}


@dataclass(frozen=True, kw_only=True)
class Card:
    """One GPU, as it was found. What its id or name implies is in machine.cards."""

    vendor: Vendor
    name: str
    pci_id: str | None = None
    """Vendor and device, such as 10de:119f."""
    capability: str | None = None
    memory_mb: int | None = None
    kernel_driver: str | None = None
    """The Linux module that holds the card: nvidia, nouveau, amdgpu, vfio-pci."""


@dataclass(frozen=True, kw_only=True)
class OpenClDevice:
    name: str
    platform: str
    type: DeviceType
    spir: bool
    """Whether it has cl_khr_spir, and so takes the code that ComputeCpp makes."""


@dataclass(frozen=True, kw_only=True)
class Profile:
    system: str
    """As Python's platform module spells it: Linux, Darwin."""
    architecture: str
    glibc: str | None
    glibcxx: str | None
    """The newest GLIBCXX symbol version in the system's libstdc++."""
    cpu_flags: frozenset[str]
    """As /proc/cpuinfo spells them."""
    cores: int
    memory_mb: int
    available_mb: int | None = None
    """What other programs leave free at this moment. It is never stored."""
    macos: str | None = None
    """Such as 10.12.6."""
    xcode: str | None = None
    """The version of the selected Xcode or of its command-line tools, such as 8.2.1."""
    missing_programs: tuple[str, ...] = ()
    missing_libraries: tuple[str, ...] = ()
    cpu: str | None = None
    """The model's name, for people to read."""
    cards: tuple[Card, ...] = ()
    driver: str | None = None
    """The version of NVIDIA's loaded driver, such as 470.256.02."""
    open_module: bool = False
    """Whether NVIDIA's kernel module is the open one."""
    secure_boot: bool | None = None
    wsl: bool = False
    """Whether this Linux runs inside Windows."""
    opencl: tuple[OpenClDevice, ...] | None = None
    """None if nobody could look."""

    @property
    def nvidia_cards(self) -> list[Card]:
        return [card for card in self.cards if card.vendor == "nvidia"]

    @property
    def spir_gpus(self) -> list[OpenClDevice]:
        return [device for device in self.opencl or () if device.spir and device.type == "gpu"]
