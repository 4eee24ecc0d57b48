"""From a source tree and a toolchain to a wheel."""
