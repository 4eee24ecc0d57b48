"""Saves what a build or an installation needs in one folder."""
