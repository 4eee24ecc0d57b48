"""Reads the libraries of an official wheel, and works out every byte that must change in them."""

import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from tfrevive.catalog.model import LeftOut, Tool
from tfrevive.core.elf import MAGIC, ByteReader, Elf
from tfrevive.package.fatbin import containers_in
from tfrevive.package.writing import Edit
from tfrevive.package.zip_member import open_member
from tfrevive.retarget.bridging import wanted_by
from tfrevive.retarget.conversion import Converted
from tfrevive.retarget.cubin import kernel_names
from tfrevive.retarget.host_code import (
    CUB_KERNEL,
    VersionQuery,
    emptied,
    listed_as_compiled,
    lowered_gate,
    own_folder_first,
    plain_xla_refusal,
    version_query,
)
from tfrevive.retarget.modules import Module, modules_in
from tfrevive.retarget.ptx import cannot


@dataclass(frozen=True, kw_only=True)
class Library:
    name: str
    source: ByteReader
    modules: Sequence[Module]
    linker_inputs: int
    """Containers of relocatable code. Only a linker reads them: a program never loads them."""
    gate: Sequence[Edit]
    query: VersionQuery | None
    emptied: Mapping[str, Sequence[Edit]]
    """By function."""
    for_bridge: Sequence[Edit] = ()
    stubs: frozenset[str] = frozenset()
    """The functions that it can ask the bridge for."""

    def edits(self, converted: Sequence[Converted]) -> list[Edit]:
        own = [result for result in converted if result.module.library == self.name]
        edits = [result.module.replaced_by(result.ptx, result.cubin) for result in own]
        if self.query and own:
            # GPU code is loaded with the host's code, so the wrapper can run from there.
            first = own[0]
            wrapper, jump = self.query.wrapped(first.module.offset + len(edits[0].data))
            edits[:1] = [first.module.replaced_by(first.ptx, first.cubin, wrapper), jump]
        edits += (edit for some in self.emptied.values() for edit in some)
        return [*edits, *self.gate, *self.for_bridge]


def libraries_in(
    archive: zipfile.ZipFile, source: ByteReader, official: Tool, newer_cards: Sequence[int]
) -> Iterator[Library]:
    """Those with GPU code or with the minimum capability, whatever they are called."""
    for info in archive.infolist():
        with archive.open(info) as stream:
            if stream.read(len(MAGIC)) != MAGIC:
                continue
        member = open_member(source, info)
        name, file = info.filename, Elf(member)
        modules = list(modules_in(name, file, official.ptx, newer_cards))
        if not (gate := lowered_gate(name, file)) and not modules:
            continue
        library = Library(
            name=name,
            source=member,
            modules=modules,
            linker_inputs=sum(1 for _ in containers_in(file.section("__nv_relfatbin"))),
            gate=gate,
            query=None,
            emptied={
                function: edits
                for function, answer in _answers(official).items()
                if (edits := emptied(file, function, answer))
            },
        )
        if official.bridge:
            compiled = listed_as_compiled(file, _architectures(archive)) if gate else []
            yield replace(
                library,
                for_bridge=[*own_folder_first(file), *compiled, *plain_xla_refusal(file)],
                stubs=wanted_by(file),
            )
        else:
            uses_cub = any(CUB_KERNEL.encode() in module.original.content() for module in modules)
            yield replace(library, query=version_query(name, file, uses_cub) if modules else None)


def _answers(official: Tool) -> dict[str, bool | None]:
    """What some functions are made to return. None stands for an OK status."""
    return {**dict.fromkeys(official.does_nothing), **official.returns}


def _architectures(wheel: zipfile.ZipFile) -> list[int]:
    """Those that it was built for. Only a release that warns of others states them."""
    (config, *_) = (name for name in wheel.namelist() if name.endswith("/cuda_config.h"))
    stated = re.search(rb"TF_CUDA_COMPUTE_CAPABILITIES (.*)", wheel.read(config))
    return [int(number) for number in stated[1].split(b",")] if stated else []


def excuse_for(module: Module, excuses: Sequence[LeftOut]) -> LeftOut:
    """Why a wheel can do without this module, which has no PTX."""
    names = kernel_names(module.original.content())
    for excuse in excuses:
        if names and all(excuse.kernels in name for name in names):
            return excuse
    raise cannot(f"There is no PTX for {module}, and the catalogue does not say what that costs.")


def require_found(official: Tool, libraries: Sequence[Library]) -> None:
    """A change that finds no place to go must not pass for done."""
    found = {
        "PTX that can be converted": any(
            module.ptx for other in libraries for module in other.modules
        ),
        "minimum capability": any(other.gate for other in libraries),
        **{
            f"function {name}": any(name in other.emptied for other in libraries)
            for name in _answers(official)
        },
    }
    if missing := [what for what, is_there in found.items() if not is_there]:
        raise cannot(f"The official wheel has no {missing[0]}.")
