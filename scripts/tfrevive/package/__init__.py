"""Reads and judges a wheel or a library, and its build record, without running any of it."""
