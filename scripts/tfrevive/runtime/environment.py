"""A virtualenv with TensorFlow in it, and where its parts are."""

from dataclasses import dataclass
from pathlib import Path

from tfrevive.runtime.distributions import OWN_FOLDER
from tfrevive.runtime.needs import comes_with_python, python_for
from tfrevive.runtime.virtualenv import venv_variables
from tfrevive.wheel.installed import package_folders
from tfrevive.wheel.subject import Subject

SHARED_PACKAGES = "tf-revive-tensorflow.pth"


@dataclass(frozen=True)
class Environment:
    subject: Subject
    folder: Path
    tools: Path
    """Where its Python and its CUDA libraries are installed."""
    log: Path
    is_temporary: bool = False

    @property
    def venv(self) -> Path:
        return self.folder / "venv"

    @property
    def python(self) -> Path:
        return self.venv / "bin/python"

    @property
    def package_folders(self) -> list[Path]:
        """In the order in which Python searches them."""
        return [
            it for home in dict.fromkeys([self.venv, self.home]) for it in package_folders(home)
        ]

    @property
    def home(self) -> Path:
        """The prefix that TensorFlow itself is in."""
        shared = comes_with_python(self.subject)
        return python_for(self.subject).folder(self.tools) if shared else self.venv

    @property
    def driver_link(self) -> Path:
        """The folder in which the name libcuda.so is found."""
        return self.venv / OWN_FOLDER

    @property
    def library_path(self) -> str:
        folders = self.subject.library_folders
        with_cuda = folders and not self.subject.contents.sycl
        return ":".join(map(str, [*folders, self.driver_link] if with_cuda else folders))

    def variables(self) -> dict[str, str]:
        return venv_variables(self.venv)
