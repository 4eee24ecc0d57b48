"""toolchains.toml as typed pins, releases and targets."""
