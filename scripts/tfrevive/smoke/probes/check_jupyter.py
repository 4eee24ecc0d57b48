"""Loads what Jupyter starts for a notebook."""

import importlib

from harness import main


def kernel() -> str:
    importlib.import_module("ipykernel.kernelapp")
    return "Its kernel loads."


if __name__ == "__main__":
    main({"Jupyter": kernel})
