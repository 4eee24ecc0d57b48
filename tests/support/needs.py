"""A real part that is missing is a skip that says why, and in CI a failure."""

import os
import shutil

import pytest


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(f"CI must have every real part: {reason}")
    pytest.skip(reason)


def long(*values):
    """One case of a test that needs more time than CI has."""
    return pytest.param(*values, marks=pytest.mark.long)


def program(name):
    return shutil.which(name) or missing(f"{name} is not installed")
