"""What a bundle's install.sh runs: python -m tfrevive.cli.unbundle BUNDLE WORK FOLDER [--kernel]"""

import sys
from pathlib import Path

from tfrevive.cli.exits import reporting
from tfrevive.mirror.bundle import working_in
from tfrevive.workflows.bundle import unbundle
from tfrevive.workflows.environment import report


def main(bundle: str, work: str, folder: str, *flags: str) -> None:
    with reporting(), working_in(Path(work)):
        report(unbundle(Path(bundle), Path(folder).resolve(), "--kernel" in flags))


if __name__ == "__main__":
    main(*sys.argv[1:])
