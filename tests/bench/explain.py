"""Times `invoke explain` on composed logs of up to 1 GB."""

import json
import random
import sys
import tempfile
from pathlib import Path

from tests.bench.targets import Target
from tests.bench.timing import timed
from tests.diagnose.logs import ALTERATIONS, HARMLESS, build_noise, coloured
from tests.support.command import INVOKE
from tfrevive.diagnose.search import HAS_AUTOMATON

SIZE, SMALLER = 10**9, 10**9 // 4
LONGEST_SECONDS, LARGEST_MIB, WORST_GROWTH = 10, 100, 1.3
DENSE_SIZE = 10**8
RUNS = 2
NEAR_MISS = "main.cc:(.text+0x47): undefined reference to `graph::Node::Run(int)'\n"
REPEATED = "g++: fatal error: Killed signal terminated program cc1plus\n"
LAST_LINE = b"cp: error writing 'a.o': No space left on device"


def shapes():
    """Each is repeated to fill the log. One line in fifty is a notice that resembles a fault."""
    chance = random.Random(5)
    notices = list(HARMLESS.values())
    lines = [
        chance.choice(notices) if chance.random() < 0.02 else line
        for line in build_noise(20_000, chance)
    ]
    text = "\n".join(lines) + "\n"
    return {
        "lines": text,
        "a single line": text.replace("\n", " "),
        "colour and CRLF": coloured(text).replace("\n", "\r\n"),
        "one fault, repeated": REPEATED,
    }


def dense_shapes():
    """These cost more for each byte. They are timed on a smaller log, with no target for time."""
    web_page = ALTERATIONS["web page"](shapes()["lines"])
    return {"every line resembles a fault": NEAR_MISS, "a web page, every word in a tag": web_page}


def write_log(path, piece, size):
    """A fault is at the very end, so that only a full read can find it."""
    with path.open("wb") as log:
        batch = piece * (2**20 // len(piece) + 1)
        for _ in range(-(-size // len(batch))):
            log.write(batch)
        log.write(LAST_LINE)


def measure(path):
    """Wall seconds, CPU seconds, peak MiB and the ids found."""
    done = timed(*INVOKE, "explain", "--json", f"--log={path}")
    findings = json.loads(done.output)["findings"]
    errors = [finding["id"] for finding in findings if finding["severity"] == "error"]
    return done.seconds, done.cpu_seconds, done.peak_mib, errors


def best_run(path, piece, size):
    write_log(path, piece, size)
    return min(measure(path) for _ in range(RUNS))


def main():
    if not HAS_AUTOMATON:
        sys.exit("The targets cannot be met without ahocorasick-rs, which this Python lacks.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "build.log")
        for name, text in shapes().items():
            piece = text.encode()
            start_up = best_run(path, b"\n", 0)[1]
            smaller = best_run(path, piece, SMALLER)[1]
            wall, cpu, memory, errors = best_run(path, piece, SIZE)
            growth = (cpu - start_up) / (smaller - start_up) / (SIZE / SMALLER)
            right = errors == ["out-of-memory"] * (text == REPEATED) + ["disk-full"]
            print(
                f"1 GB, {name}: {wall:.1f} s, {cpu:.1f} s of CPU ({start_up:.2f} s to start),"
                f" peak {memory:.0f} MiB, cost of a byte against 250 MB {growth:.2f},"
                f" right answer: {right}",
                flush=True,
            )
            yield Target(f"{name}: the right answer", right, "equal to", True)
            yield Target(f"{name}: the time in s", wall, "under", LONGEST_SECONDS)
            yield Target(f"{name}: the peak in MiB", memory, "under", LARGEST_MIB)
            yield Target(f"{name}: the growth in a byte's cost", growth, "under", WORST_GROWTH)
        for name, text in dense_shapes().items():
            wall, _, memory, errors = best_run(path, text.encode(), DENSE_SIZE)
            right = errors == ["disk-full"]
            print(f"100 MB, {name}: {wall:.1f} s, peak {memory:.0f} MiB, right answer: {right}")
            yield Target(f"{name}: the right answer", right, "equal to", True)
            yield Target(f"{name}: the peak in MiB", memory, "under", LARGEST_MIB)
