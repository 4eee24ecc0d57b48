"""Lists OpenCL devices with clinfo."""

import re
from collections import defaultdict

from tfrevive.core.findings import Finding, Severity
from tfrevive.machine.profile import DeviceType, OpenClDevice
from tfrevive.machine.queries import NotInstalled, Unanswered, ask

# Such as "[AMD/0]  CL_DEVICE_NAME  Hawaii". A star in place of the number marks the platform.
_LINE = re.compile(r"^\[[^]\n]*/(\d+|\*)\][ \t]+(CL_\w+)[ \t]*(.*)", re.MULTILINE)


def opencl_devices(matters: bool) -> tuple[tuple[OpenClDevice, ...] | None, list[Finding]]:
    """The devices, or None and the reason. `matters` says whether a card depends on OpenCL."""
    severity: Severity = "warning" if matters else "info"
    try:
        listing = ask("clinfo", "--raw")
        if "#PLATFORMS" not in listing:
            raise Unanswered("clinfo printed no list of platforms.")
    except NotInstalled as reason:
        cure = "Install it to learn whether an AMD or Intel GPU can be used through OpenCL."
        return None, [Finding("clinfo-missing", severity, str(reason), cure)]
    except Unanswered as reason:
        cure = "One of the drivers named in /etc/OpenCL/vendors may be broken. Remove or renew it."
        return None, [Finding("clinfo-failed", "warning", str(reason), cure)]
    return read_clinfo(listing), []


def read_clinfo(listing: str) -> tuple[OpenClDevice, ...]:
    # Two platforms can share a prefix, so they are told apart by their order.
    platforms = [""]
    devices: dict[tuple[int, str], dict[str, str]] = defaultdict(dict)
    for number, key, value in _LINE.findall(listing):
        if key == "CL_PLATFORM_NAME":
            platforms.append(value.strip())
        elif number != "*":
            devices[len(platforms) - 1, number].setdefault(key, value.strip())
    return tuple(
        OpenClDevice(
            name=values.get("CL_DEVICE_NAME", "unnamed"),
            platform=platforms[platform],
            type=_type(values.get("CL_DEVICE_TYPE", "")),
            spir="cl_khr_spir" in values.get("CL_DEVICE_EXTENSIONS", "").split(),
        )
        for (platform, _), values in devices.items()
    )


def _type(text: str) -> DeviceType:
    return "gpu" if "GPU" in text else "cpu" if "CPU" in text else "other"
