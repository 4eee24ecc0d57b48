"""Runs a long build, and measures all of its processes, those that outlive a kill included."""

import ctypes
import os
import re
import resource
import subprocess
import time
from contextlib import suppress
from pathlib import Path

_SET_CHILD_SUBREAPER = 36
_COUNT = re.compile(rb"^\[([\d,]+) / ([\d,]+)\]", re.MULTILINE)
_TICKS = os.sysconf("SC_CLK_TCK")
_PAGE = os.sysconf("SC_PAGE_SIZE")


def measured(argv, *, cwd, env, logs, kill_at=None):
    """Returns the run's figures. With `kill_at`, it gets SIGKILL after that many actions."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    earlier, cpu_before, started = set(logs()), _children_cpu(), time.monotonic()
    peaks, pace = {"all": 0}, []
    with subprocess.Popen([str(word) for word in argv], cwd=cwd, env=env) as process:
        while process.poll() is None:
            time.sleep(1)
            running = list(_descendants())
            for name, size in [
                *((n, s) for n, s, _ in running),
                ("all", sum(r[1] for r in running)),
            ]:
                peaks[name] = max(peaks.get(name, 0), size)
            counts = _counts(set(logs()) - earlier)
            if counts and (not pace or pace[-1][2:] != counts):
                seconds = round(time.monotonic() - started)
                pace.append([seconds, round(sum(cpu for *_, cpu in running)), *counts])
            if counts and kill_at and counts[0] >= kill_at:
                process.kill()
    with suppress(ChildProcessError):
        while True:
            os.wait()
    return {
        "status": process.returncode,
        "wall_seconds": round(time.monotonic() - started),
        "cpu_seconds": round(_children_cpu() - cpu_before),
        "peak_mib": {name: size >> 20 for name, size in peaks.items() if size >> 20 >= 100},
        # Seconds, CPU seconds, actions done, actions known.
        "pace": pace,
    }


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _descendants():
    """The name, resident bytes and CPU seconds of each."""
    children = {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            head, _, tail = file.read_text().rpartition(")")
            fields = tail.split()
            cpu = sum(map(int, fields[11:15])) / _TICKS
            row = (head.partition("(")[2], int(fields[21]) * _PAGE, cpu)
            children.setdefault(int(fields[1]), []).append((int(file.parent.name), row))
    parents = [os.getpid()]
    while parents:
        for pid, row in children.get(parents.pop(), ()):
            parents.append(pid)
            yield row


def _counts(logs):
    for log in logs:
        with log.open("rb") as stream:
            stream.seek(max(log.stat().st_size - 20_000, 0))
            if found := _COUNT.findall(stream.read()):
                return [int(text.replace(b",", b"")) for text in found[-1]]
    return None
