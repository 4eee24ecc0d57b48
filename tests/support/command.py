"""Runs the product as a user does."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INVOKE = [sys.executable, "-m", "invoke", "--search-root", ROOT]
NOX = [sys.executable, "-m", "nox", "--noxfile", ROOT / "noxfile.py"]


def call(*argv, cwd, env=None, expect=0, timeout=900):
    result = subprocess.run(
        [str(word) for word in argv],
        cwd=cwd,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert result.returncode == expect, result.stdout + result.stderr
    assert "\nTraceback (most recent call last)" not in f"\n{result.stderr}", result.stderr
    return result


def invoke_with_kinds(folder):
    """As if the Python files in that folder were in routes/kinds."""
    more = f"from tfrevive.routes import kinds; kinds.__path__.append({str(folder)!r})"
    script = f"{more}; from invoke.main import program; program.run()"
    return [sys.executable, "-c", script, "--search-root", ROOT]
