"""The folders in which a bundle's install.sh works, and which a killed one leaves behind."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tfrevive.core.files import holding
from tfrevive.core.ownership import EVERYTHING, remove_ours

_PROOF = "made-by-install.sh"


@contextmanager
def working_in(own: Path) -> Iterator[None]:
    """A folder is in use while its script lives, or the Python that the script started."""
    with holding(own):
        for proof in list(own.parent.glob(f".tf-revive-*/{_PROOF}")):
            # Another user's cannot be read, and another run may be removing it too.
            with suppress(OSError, ValueError):
                if proof.parent != own and not _lives(int(proof.read_text())):
                    with holding(proof.parent, wait=False) as free:
                        if free:
                            remove_ours(proof.parent, EVERYTHING)
        yield


def _lives(process: int) -> bool:
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True
