"""Turns a command line into Options, and a failure into a message and an exit code."""
