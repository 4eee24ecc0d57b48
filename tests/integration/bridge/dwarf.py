"""Reads C declarations out of a program's debugging information, to compare or to print them."""

from dataclasses import dataclass, field

from elftools.elf.elffile import ELFFile

_KEYWORDS = {"structure": "struct", "union": "union", "enumeration": "enum"}


def kind_of(entry):
    return entry.tag.removeprefix("DW_TAG_").removesuffix("_type") if entry else "void"


def value_of(entry, attribute):
    found = entry.attributes.get(f"DW_AT_{attribute}")
    value = found.value if found else None
    return value.decode() if isinstance(value, bytes) else value


def type_of(entry):
    return entry.get_DIE_from_attribute("DW_AT_type") if "DW_AT_type" in entry.attributes else None


def children(entry, kind):
    return [child for child in entry.iter_children() if kind_of(child) == kind]


def declared_in(file, folder):
    """The outermost declarations that came from headers whose folder has that in its path."""
    for unit in ELFFile(file).get_dwarf_info(relocate_dwarf_sections=False).iter_CUs():
        table = unit.dwarfinfo.line_program_for_CU(unit).header
        folders = ["", *(name.decode() for name in table["include_directory"])]
        wanted = [False, *(folder in folders[it.dir_index] for it in table["file_entry"])]
        for entry in unit.get_top_DIE().iter_children():
            if wanted[value_of(entry, "decl_file") or 0]:
                yield entry


@dataclass(frozen=True)
class Type:
    """All that decides how a value is passed and what it means. A typedef's name does not."""

    kind: str
    name: str = field(default="", compare=False)
    size: int | None = None
    parts: tuple = ()
    """Types, each after its member's name and place if it has those. For an enum, its values."""


def described(entry):
    kind = kind_of(entry)
    if kind in ("void", "const", "volatile"):
        return described(type_of(entry)) if entry else Type("void")
    name, size = value_of(entry, "name") or "", value_of(entry, "byte_size")
    match kind:
        case "typedef":
            inner = described(type_of(entry))
            return Type(inner.kind, name, inner.size, inner.parts)
        case "base":
            return Type(name, name, size)
        case "enumeration":
            values = children(entry, "enumerator")
            pairs = ((value_of(it, "name"), value_of(it, "const_value")) for it in values)
            return Type("enum", name, size, tuple(pairs))
        case "structure" | "union":
            members = (
                (value_of(it, "name"), value_of(it, "data_member_location"), described(type_of(it)))
                for it in children(entry, "member")
            )
            # One with no size is only a handle, which nobody but its library looks into.
            return Type(kind if size else f"handle {name}", name, size, tuple(members))
        case "subroutine" | "subprogram":
            parts = [entry, *children(entry, "formal_parameter")]
            return Type("function", name, None, tuple(described(type_of(it)) for it in parts))
    return Type(kind, name, _length(entry), (described(type_of(entry)),))


def _length(entry):
    return next((value_of(it, "upper_bound") + 1 for it in children(entry, "subrange")), None)


class Header:
    """Prints types as C++, each after those that it uses."""

    def __init__(self):
        self.lines, self.names = [], {"size_t", "int64_t", "uint64_t"}

    def add(self, entry):
        kind, name = kind_of(entry), value_of(entry, "name")
        key = name if kind == "typedef" else f"{kind} {name}"
        if name and key not in self.names and kind in ("typedef", *_KEYWORDS):
            self.names.add(key)
            text = self._declared(type_of(entry), name) if kind == "typedef" else self._body(entry)
            self.lines.append(f"typedef {text};" if kind == "typedef" else f"{text};")

    def _body(self, entry):
        start = f"{_KEYWORDS[kind_of(entry)]} {value_of(entry, 'name') or ''}"
        if alignment := value_of(entry, "alignment"):
            start = start.replace(" ", f" alignas({alignment}) ", 1)
        values = (f"{name} = {number}," for name, number in self._values(entry))
        members = (
            self._declared(type_of(it), value_of(it, "name")) + ";"
            for it in children(entry, "member")
        )
        inside = " ".join([*values, *members])
        return f"{start} {{ {inside} }}" if inside else start

    def _values(self, entry):
        return described(entry).parts if kind_of(entry) == "enumeration" else ()

    def _declared(self, entry, name):
        match kind_of(entry):
            case "void":
                return f"void {name}"
            case "const" | "volatile" as qualifier:
                return self._declared(type_of(entry), f"{qualifier} {name}")
            case "pointer":
                return self._declared(type_of(entry), f"(*{name})")
            case "array":
                return self._declared(type_of(entry), f"{name}[{_length(entry)}]")
            case "subroutine":
                parameters = children(entry, "formal_parameter")
                listed = ", ".join(self._declared(type_of(it), "") for it in parameters)
                return self._declared(type_of(entry), f"{name}({listed})".replace("(*)", "*"))
        if not value_of(entry, "name"):
            return f"{self._body(entry)} {name}"
        self.add(entry)
        return f"{value_of(entry, 'name')} {name}"
