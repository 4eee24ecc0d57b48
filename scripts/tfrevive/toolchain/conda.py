"""The only module that uses py-rattler. It never downloads a package: the caller has done that."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

import rattler
from rattler.exceptions import GatewayError, InstallerError, InvalidMatchSpecError, SolverError

from tfrevive.catalog.pin import Pin
from tfrevive.core.errors import ReviveError

CHANNEL = "conda-forge"
# Solving for CentOS 7 keeps every lock usable on old systems.
_OLDEST_SYSTEM = {"__glibc": "2.17", "__linux": "3.10", "__unix": "0"}


def _channel(name: str) -> rattler.Channel:
    alias = os.environ.get("CONDA_CHANNEL_ALIAS")
    config = rattler.ChannelConfig(alias.rstrip("/") + "/") if alias else None
    return rattler.Channel(name, config)


def channel_url(channel: str) -> str:
    name, _, subdirectory = channel.partition("/")
    return f"{_channel(name).base_url.rstrip('/')}/{subdirectory}"


def link(archives: Sequence[Path], prefix: Path, final_prefix: Path, scratch: Path) -> None:
    """Install packages in `prefix`, set up to run once it is renamed to `final_prefix`."""

    async def install() -> None:
        records = await asyncio.gather(*map(rattler.RepoDataRecord.from_package_archive, archives))
        await rattler.install(
            records,
            prefix,
            cache_dir=scratch,
            alternative_target_prefix=final_prefix,
            execute_link_scripts=False,
            show_progress=False,
            # It reads only local files. Any other client fails on a system with no certificates.
            client=rattler.Client.from_config(rattler.Config.from_toml("tls-no-verify = true")),
        )

    try:
        asyncio.run(install())
    except InstallerError as error:
        cure = f"Check that the disk holding {prefix.parent} has room, and run the command again."
        raise ReviveError(f"Cannot install {final_prefix.name}: {error}", cure) from error


def solve(specs: Sequence[str], standalone: bool) -> list[Pin]:
    """The packages that satisfy `specs` today, with the checksums that the channel states."""
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in _OLDEST_SYSTEM.items()
    ]
    try:
        records = asyncio.run(
            rattler.solve(
                [_channel(CHANNEL)],
                specs,
                platforms=["linux-64", "noarch"],
                virtual_packages=system,
            )
        )
    except (SolverError, InvalidMatchSpecError, GatewayError) as error:
        cure = "Check the entry's conda list, and that the channel can be reached."
        raise ReviveError(f"Cannot solve {', '.join(specs)}: {error}", cure) from error
    named = {spec.split()[0] for spec in specs}
    return [
        Pin(
            file=record.file_name,
            sha256=(record.sha256 or b"").hex(),
            checksum_from="recipe: the channel's index",
            size=record.size,
            channel=f"{CHANNEL}/{record.subdir}",
        )
        for record in records
        if not standalone or record.name.normalized in named
    ]
