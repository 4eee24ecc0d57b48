"""Says where two sets of headers give one function different meanings."""

from tests.integration.bridge.dwarf import declared_in, described, kind_of, type_of, value_of
from tests.support.command import call
from tests.support.needs import program


def signatures(names, headers, folder, scratch, language="c"):
    """By name, the type of each function. In C++, NVIDIA's headers add others of the same names."""
    (source := scratch / "uses/uses.c").parent.mkdir(parents=True)
    includes = [f"#include <{header}>" for header in headers]
    uses = [f"__typeof__(&{name}) use_{name};" for name in names]
    source.write_text("\n".join([*includes, *uses]))
    flags = ["-gdwarf-4", "-shared", "-w", f"-I{folder}", f"-x{language}"]
    call(program("gcc"), *flags, source, "-o", "uses.so", cwd=scratch)
    with (scratch / "uses.so").open("rb") as file:
        variables = (it for it in declared_in(file, "uses") if kind_of(it) == "variable")
        return {
            value_of(it, "name").removeprefix("use_"): described(type_of(it)).parts[0]
            for it in variables
        }


def differences(new, old):
    """A sentence for each place at which the same bits would mean something else."""
    if new.kind != old.kind or (new.kind == "function" and len(new.parts) != len(old.parts)):
        yield f"{new.name or new.kind} is {old.name or old.kind} there"
    elif new.kind == "enum":
        yield from _of_values(new, old)
    elif new.kind in ("structure", "union"):
        if (new.size, [it[:2] for it in new.parts]) != (old.size, [it[:2] for it in old.parts]):
            yield f"{new.name} has other members"
        else:
            for ours, theirs in zip(new.parts, old.parts, strict=True):
                yield from differences(ours[2], theirs[2])
    elif new.size != old.size:
        yield f"{new.name or new.kind} has another size"
    else:
        for ours, theirs in zip(new.parts, old.parts, strict=True):
            yield from differences(ours, theirs)


def _of_values(new, old):
    """A number that only one side has is harmless: the other refuses it, or calls it unknown."""
    ours, theirs = dict(new.parts), dict(old.parts)
    if new.name != old.name and not ours.keys() & theirs.keys():
        yield f"{new.name} is {old.name} there"
    agreed = {number for name, number in ours.items() if theirs.get(name) == number}
    for name, number in ours.items():
        if theirs.get(name, number) != number:
            yield f"{name} is {theirs[name]} there, not {number}"
        elif number in theirs.values() and number not in agreed:
            yield f"{name} is {number}, which means something else there"
