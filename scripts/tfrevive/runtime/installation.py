"""Makes a self-contained environment for a wheel, with no root and no compiler."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tfrevive.core.errors import BadInput
from tfrevive.core.files import fingerprint, locked, write_json
from tfrevive.core.folders import Cache
from tfrevive.runtime.environment import Environment
from tfrevive.wheel.subject import Subject

FORMAT = 1
MARKER = "tf-revive-environment.json"
LONGEST_PATH = 180


@contextmanager
def installing(subject: Subject, into: Path, cache: Cache) -> Iterator[Environment]:
    """Hold the folder against other runs."""
    _check_destination(into)
    cache.create()
    with locked(cache.work / f"install-{fingerprint(into)}"):
        into.mkdir(parents=True, exist_ok=True)
        write_json(into / MARKER, {"format": FORMAT, "wheel": subject.contents.path.name})
        yield Environment(subject, into, into / "tools", into / "install.log")


def _check_destination(into: Path) -> None:
    text = str(into)
    if re.search(r"""[:;$'"\\]""", text) or not text.isprintable() or len(text) > LONGEST_PATH:
        cure = f"Choose a path of up to {LONGEST_PATH} characters, with none of : ; $ ' \" \\"
        raise BadInput(f"{into} cannot go on a library path, or in Python's own settings.", cure)
    if into.exists() and not (into / MARKER).exists() and (into.is_file() or any(into.iterdir())):
        raise BadInput(
            f"{into} is in use for something else.", "Give --into a new or empty folder."
        )
