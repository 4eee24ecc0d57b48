"""Packages with no files, which tell pip and uv that something is there under another name or path.

A requirement on `tensorflow` is thus met by `tensorflow-gpu`, and the other way round. Their
version has a label that no index offers, so that nothing can be fetched to overwrite the real one.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from tfrevive.runtime.distributions import Distribution, distributions_in, record_row, remove
from tfrevive.runtime.needs import comes_with_python, is_demo, wheel_name
from tfrevive.wheel.installed import OTHER_NAME, TENSORFLOWS
from tfrevive.wheel.subject import Subject

_INSTALLER = b"tf-revive\n"
# conda-forge's TensorFlow shares these packages' libraries, where a wheel has its own copies.
COMPILED_WITH = ("numpy", "protobuf")


def other_names(subject: Subject) -> Iterator[tuple[str, str]]:
    """Each with its version."""
    own = wheel_name(subject)
    for name in () if is_demo(subject) else TENSORFLOWS:
        if name != own.distribution:
            yield name, f"{own.version.public}{OTHER_NAME}"


def add_placeholders(subject: Subject, packages: Path, shared: Sequence[Distribution]) -> None:
    """uv does not see the packages in `shared`, and would put the index's in front of them."""
    entries = list(other_names(subject))
    if comes_with_python(subject):
        names = (canonicalize_name(wheel_name(subject).distribution), *COMPILED_WITH)
        entries += [(it.name.replace("-", "_"), it.version) for it in shared if it.name in names]
    for name, version in entries:
        (folder := packages / f"{name}-{version}.dist-info").mkdir()
        about = f"Metadata-Version: 2.1\nName: {canonicalize_name(name)}\nVersion: {version}\n"
        about += "Summary: A placeholder for what tf-revive has installed\n"
        files = {"METADATA": about.encode(), "INSTALLER": _INSTALLER}
        rows = [record_row(f"{folder.name}/{file}", data) for file, data in files.items()]
        files["RECORD"] = "".join([*rows, f"{folder.name}/RECORD,,\n"]).encode()
        for file, data in files.items():
            (folder / file).write_bytes(data)


def is_placeholder(package: Distribution) -> bool:
    mark = package.folder / "INSTALLER"
    return package.version.endswith(OTHER_NAME) or (
        mark.is_file() and mark.read_bytes() == _INSTALLER
    )


def remove_placeholders(venv: Path) -> None:
    remove([it for it in distributions_in(venv) if is_placeholder(it)], venv)
