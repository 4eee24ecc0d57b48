"""The catalogue's files as typed pins, releases and targets."""
