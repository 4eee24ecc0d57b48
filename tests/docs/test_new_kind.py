"""The manual's example of a new kind of route is all that one needs."""

import json

from tests.docs.pages import blocks
from tests.support.command import ROOT, call, invoke_with_kinds


def test_one_file_and_one_entry_reach_doctor_and_install(tmp_path):
    page = (ROOT / "docs/development.md").read_text()
    example = dict(blocks(page.partition("## Adding a kind of route")[2].partition("\n## ")[0]))
    (tmp_path / "shelf.py").write_text(example["python"])
    (tmp_path / "mine.toml").write_text(example["toml"])

    def run(*words):
        flags = ["--toolchains=mine.toml", "--gpu=GTX 770"]
        return call(*invoke_with_kinds(tmp_path), *words, *flags, cwd=tmp_path).stdout

    first = json.loads(run("doctor", "--json"))["routes"][0]
    assert (first["name"], first["kind"]) == ("shelf-2.2", "shelf")
    assert "Would install shelf-2.2" in run("--dry", "install", "--into=env")
