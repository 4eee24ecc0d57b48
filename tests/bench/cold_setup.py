"""Times a first `setup-toolchain` against curl, sha256sum and tar, from one loopback mirror."""

import os
import statistics
import subprocess
import tarfile

from tests.bench.targets import Target
from tests.bench.timing import bench_folder, summed_peak_mib, timed
from tests.support.command import INVOKE
from tests.support.needs import program
from tests.support.plans import plan_for
from tests.support.server import Server
from tfrevive.core.files import remove_tree, sha256_of

RUNS = 3
LARGEST_RATIO, LARGEST_MIB = 0.6, 300
# Reads lines of "checksum, file, folder". A .conda file is a zip of two .tar.zst files.
BY_HAND = """
while read -r sum file folder; do
    [ -e "$file" ] || { curl -fsSO "$0/$file"; echo "$sum  $file" | sha256sum -c --quiet; }
    mkdir -p "$folder"
    case $file in
        *.conda) unzip -p "$file" 'pkg-*' | tar x --zstd -C "$folder" ;;
        *) tar xf "$file" -C "$folder" ;;
    esac
done <../files
"""


def compare(title, folder, url, flags, runs):
    tools = plan_for("demo", *flags, toolchains=folder / "more.toml").target.tools.values()
    by_folder = {tool.folder(folder).name: tool for tool in tools}
    rows = [f"{p.sha256} {p.file} {name}\n" for name, t in by_folder.items() for p in t.pins]
    (folder / "files").write_text("".join(rows))
    ours = [*INVOKE, "setup-toolchain", "--target=demo", f"--mirror={url}", "--offline"]
    ours += [f"--toolchains={folder}/more.toml", *(f"--set={flag}" for flag in flags)]

    def cold(*argv, measure=timed):
        (empty := folder / "empty").mkdir()
        subprocess.run(["sync"], check=True)
        done = measure(*argv, cwd=empty, env={**os.environ, "TF_REVIVE_HOME": str(empty)})
        remove_tree(empty)
        return done

    rounds = [(cold(*ours), cold("bash", "-ec", BY_HAND, url)) for _ in range(runs)]
    mine, theirs = (
        statistics.median(t.seconds for t in side) for side in zip(*rounds, strict=True)
    )
    # In a run of its own, since sampling takes time. Several processes unpack at once.
    peak = cold(*ours, measure=summed_peak_mib)
    print(
        f"cold setup, {title}: {mine:.1f} s, by hand {theirs:.1f} s,"
        f" ratio {mine / theirs:.2f}, peak {peak:.0f} MiB"
    )
    yield Target(f"{title}: the ratio", mine / theirs, "at most", LARGEST_RATIO)
    yield Target(f"{title}: the peak in MiB", peak, "under", LARGEST_MIB)


def add_ballast(folder, server):
    """One more tool: an archive that holds nine copies of all the other downloads."""
    with tarfile.open(ballast := folder / "ballast.tar", "w") as archive:
        for copy in range(9):
            for name, file in server.files.items():
                archive.add(file, f"{copy}/{name}")
    server.files[ballast.name] = ballast
    (folder / "more.toml").write_text(
        f'[repository.ballast]\nurl = "{server.url}/ballast.tar"\n'
        f'sha256 = "{sha256_of(ballast)}"\nunpack = "archive"\n'
    )
    return ["replace.ballast=ballast"]


def main():
    for name in ("curl", "unzip", "zstd", "bzip2"):
        program(name)
    with bench_folder() as folder, Server() as server:
        timed(*INVOKE, "setup-toolchain", "--target=demo")
        plan = plan_for("demo")
        for pin in (pin for tool in plan.target.tools.values() for pin in tool.pins):
            server.files[pin.file] = plan.layout.cache.downloads / pin.file
        size = sum(file.stat().st_size for file in server.files.values())
        (folder / "more.toml").touch()
        title = f"{len(server.files)} files of {size / 1e6:.0f} MB"
        yield from compare(title, folder, server.url, [], RUNS)
        larger = add_ballast(folder, server)
        yield from compare("ten times the size", folder, server.url, larger, 1)
