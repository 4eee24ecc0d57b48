"""Writes docs/troubleshooting/ from the fault data: `python -m tfrevive.diagnose.page`."""

import re
import textwrap
from pathlib import Path

from tfrevive.core.folders import PROJECT
from tfrevive.diagnose.knowledge import Fault, Stage, load_knowledge

FOLDER = PROJECT / "docs/troubleshooting"
PAGE = FOLDER / "index.md"
OPENING = Path(__file__).with_name("opening.md")
ADDING = Path(__file__).with_name("adding-a-fault.md")

_NOTICE = "<!-- Generated from scripts/tfrevive/diagnose by `python -m tfrevive.diagnose.page`. -->"
_SEVERITIES = {
    "warning": "This is reported as a warning, because the program can carry on.",
    "info": "This is reported only when the log holds no known error.",
}


def pages() -> dict[Path, str]:
    stages = {FOLDER / f"{stage.name}.md": _stage_text(stage) for stage in load_knowledge().stages}
    adding = _page(ADDING.read_text(encoding="utf-8").strip())
    return {PAGE: page_text(), **stages, FOLDER / ADDING.name: adding}


def page_text() -> str:
    """The index."""
    parts = [
        OPENING.read_text(encoding="utf-8").strip(),
        "## Index of error messages",
        _filled(
            f"There are {len(load_knowledge().faults)} entries, grouped by the stage at which they"
            " appear. Search this page for a few words of your error. Each message is composed"
            " after a tool's own and shortened, so the paths and numbers in yours will differ."
        ),
    ]
    for stage in load_knowledge().stages:
        rows = [f"| {_message(fault)} | {_link(fault.id)} |" for fault in _faults_of(stage)]
        table = "\n".join(["| The message | Its cause and cure |", "|---|---|", *rows])
        parts += [f"### [{stage.topic}]({stage.name}.md)", table]
    return _page(*parts)


def _stage_text(stage: Stage) -> str:
    back = f"The [index]({PAGE.name}) lists every message, and shows how to let `explain` find it."
    entries = map(_entry, _faults_of(stage))
    return _page(f"# {stage.topic}", _filled(f"{stage.about} {back}"), *entries)


def _page(*parts: str) -> str:
    return "\n\n".join([_NOTICE, *parts]) + "\n"


def _faults_of(stage: Stage) -> list[Fault]:
    return [fault for fault in load_knowledge().faults.values() if fault.topic == stage.topic]


def _entry(fault: Fault) -> str:
    notes = [_SEVERITIES[fault.severity]] if fault.severity in _SEVERITIES else []
    if fault.follows:
        notes.append(f"It can follow from {', '.join(map(_link, fault.follows))}.")
    prose = [
        f"**Cause.** {_plain(fault.cause)}",
        f"**Cure.** {_plain(fault.cure)}",
        " ".join(notes),
    ]
    paragraphs = (_filled(text) for text in prose if text)
    return "\n\n".join([f"## {fault.id}", f"```text\n{fault.example}\n```", *paragraphs])


def _filled(text: str) -> str:
    return textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)


def _message(fault: Fault) -> str:
    """As a table's cell. The double backticks allow the single ones that linkers print."""
    line = " ".join(fault.example.split()).replace("|", r"\|")
    return f"`` {line} ``" if "`" in line else f"`{line}`"


def _link(name: str) -> str:
    knowledge = load_knowledge()
    stage = next(other for other in knowledge.stages if other.topic == knowledge.faults[name].topic)
    return f"[{name}]({stage.name}.md#{name})"


def _plain(text: str) -> str:
    """Keep Markdown from reading <limits> as a tag or __ldg as emphasis. Code spans stay."""
    return re.sub(r"(`[^`]*`)|[<*]|(?<![^\W_])_", lambda m: m[1] or f"\\{m[0]}", text)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file, text in pages().items():
        file.write_text(text, encoding="utf-8")
