"""Makes the new wheel from verified inputs."""

import zipfile
from pathlib import Path

from tfrevive.core.console import say, step
from tfrevive.core.elf import open_reader
from tfrevive.plan.retarget_plan import RetargetPlan
from tfrevive.retarget.compiler import compiler_for
from tfrevive.retarget.conversion import convert_all
from tfrevive.retarget.inputs import Inputs
from tfrevive.retarget.libraries import excuse_for, libraries_in, require_found
from tfrevive.retarget.report import account, notice
from tfrevive.wheel.reading import NOTICE
from tfrevive.wheel.writing import Changes, write_wheel


def make_wheel(plan: RetargetPlan, inputs: Inputs, folder: Path) -> tuple[Path, dict[str, object]]:
    """Returns the wheel, which is in `folder`, and what its record says of the work."""
    target, pins = plan.target, plan.inputs
    official = target.tools["tensorflow"]
    newer_cards = [int(number.replace(".", "")) for number in target.capabilities[1:]]
    with zipfile.ZipFile(inputs.wheel) as archive, open_reader(inputs.wheel) as source:
        with step("Reading the official wheel"):
            libraries = list(libraries_in(archive, source, newer_cards, official.does_nothing))
            modules = [module for library in libraries for module in library.modules]
            left_out = [(it, excuse_for(it, official.left_out)) for it in modules if not it.ptx]
            wanted = [module for module in modules if module.ptx]
            require_found(official, libraries)
        with (
            compiler_for(
                inputs.compiler, pins["ptx-compiler"].sha256, plan.layout.cache
            ) as compiler,
            step(f"Compiling {len(wanted)} GPU modules, {plan.jobs} at a time"),
        ):
            converted = convert_all(wanted, compiler, plan.jobs)
            if kept := sum(not it.seconds for it in converted):
                say(f"    {kept} of them were compiled already.")
        with step("Writing the new wheel"):
            members = {it.name: (it.source, it.edits(converted)) for it in libraries}
            notes = {NOTICE: notice(plan, list(members))}
            changes = Changes(
                label=plan.label, build_tag=plan.build_tag, members=members, notes=notes
            )
            wheel = folder / changes.file_name(pins["tensorflow"].file)
            write_wheel(archive, source, changes, wheel)
    return wheel, account(libraries, converted, left_out)
