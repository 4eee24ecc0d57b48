"""Where a target's programs and working files are, whether or not they exist yet."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tfrevive.catalog.model import Conda, Own, Target, Tool, repository_key
from tfrevive.core.files import fingerprint
from tfrevive.core.folders import Cache

TRIPLET = "x86_64-conda-linux-gnu"


def program_of(tool: Tool, tools: Path) -> Path:
    """The main program of a GCC, a Python or a Bazel."""
    if isinstance(tool.source, Own):
        return tool.source.path
    name = tool.kind
    if isinstance(tool.source, Conda):
        # conda-forge's `bazel` is a script that splits its arguments at spaces.
        names = {"gcc": f"{TRIPLET}-gcc", "bazel": "bazel-real", "conda-tensorflow": "python"}
        name = names.get(name, name)
    return tool.folder(tools) / "bin" / name


def library_folder(tool: Tool, tools: Path) -> Path:
    folder = tool.folder(tools)
    places = (folder / name for name in ("lib/x86_64-linux-gnu", "lib64"))
    return next((place for place in places if place.is_dir()), folder / "lib")


@dataclass(frozen=True)
class Layout:
    target: Target
    cache: Cache

    def folder(self, key: str) -> Path:
        return self.target.tools[key].folder(self.cache.tools)

    def program(self, key: str) -> Path:
        return program_of(self.target.tools[key], self.cache.tools)

    @cached_property
    def work(self) -> Path:
        """One per set of tools, so that nothing made by one compiler is reused by another."""
        digests = {key: (tool.label, tool.digest) for key, tool in self.target.tools.items()}
        return self.cache.work / f"{self.target.name}-{fingerprint(digests)}"

    @property
    def tree(self) -> Path:
        return self.work / "src"

    @property
    def user_rc(self) -> Path:
        return self.tree / self.target.release.user_rc

    @property
    def output_base(self) -> Path:
        return self.work / "bazel-output"

    def helper(self, name: str) -> Path:
        """git, patch or patchelf. A Mac has its own."""
        pinned = "helpers" in self.target.tools
        return (self.folder("helpers") if pinned else Path("/usr")) / "bin" / name

    def supplied(self, name: str) -> Path:
        """A repository as it was downloaded or given."""
        return self.folder(repository_key(name))

    def repository(self, name: str) -> Path:
        """A replacement is a copy, which has been given TensorFlow's BUILD file for it."""
        replaced = name in self.target.replaced
        return self.work / "repositories" / name if replaced else self.supplied(name)

    @property
    def library_folders(self) -> list[Path]:
        """Where the device's run-time libraries are."""
        tools = self.target.tools
        keys = (key for key in ("cuda", "cudnn", "computecpp") if key in tools)
        return [library_folder(tools[key], self.cache.tools) for key in keys]

    @property
    def links(self) -> Path:
        """cuDNN in NVIDIA's own layout, and the toolkit's stub under the driver's name."""
        return self.work / "links"

    @property
    def binutils(self) -> Path:
        """The folder with the host GCC's `ar`, `ld` and the rest, under those plain names."""
        programs = self.program("host-gcc").parent
        if self.program("host-gcc").name.startswith(TRIPLET):
            return programs.parent / TRIPLET / "bin"
        return programs if (programs / "ld").exists() else Path("/usr/bin")

    @property
    def bazel_root(self) -> Path:
        """Where Bazel keeps its unpacked self. conda-forge's runs only from its own copy."""
        if isinstance(self.target.tools["bazel"].source, Conda):
            return self.folder("bazel") / "share/bazel"
        return self.work / "bazel-root"

    @property
    def truststore(self) -> Path:
        return self.work / "truststore.jks"
