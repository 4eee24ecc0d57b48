"""Installs some of the catalogue's tools, without the rest of a target."""

import sys

from tests.support.command import call

# Fetches from the package registry in a process of its own: this one may only reach loopback.
PROVIDE = """
import sys
from tfrevive.catalog.load import load_catalog
from tfrevive.core.folders import Cache
from tfrevive.toolchain.provide import provide
from tfrevive.toolchain.sources import Sources
tools = load_catalog().tools
provide([tools[k][v] for k, v in (a.split("=") for a in sys.argv[1:])], Cache.default(), Sources())
"""


def install(*tools, cwd):
    call(sys.executable, "-c", PROVIDE, *(f"{tool.kind}={tool.label}" for tool in tools), cwd=cwd)
