"""The one place that starts other programs. They get nearly none of the user's environment."""

import os
import shlex
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tfrevive.core.errors import BadInput, ReviveError
from tfrevive.core.pip_settings import UnreadableSettings, pip_variables
from tfrevive.core.secrets import without_credentials

LONGEST_LINE = 1 << 16
LONGEST_SHOWN = 1000
# Bazel needs several seconds to stop its compilers and save its state.
GRACE_SECONDS = 15
# Stops a program and its children when nothing else can, because this process got SIGKILL.
_GUARD = f"""exec >/dev/null 2>&1; read -r _; kill -INT -"$1"; n=0
while [ $n -lt {GRACE_SECONDS} ] && kill -0 "$1"; do sleep 1; n=$((n + 1)); done
kill -KILL -"$1"
"""

Argv = Sequence[str | Path]

# Without /usr/local, where a second CUDA, GCC or Bazel usually lives.
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
CERTIFICATE_FILES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO")
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_NETWORK = {*_PROXIES, *map(str.upper, _PROXIES), *CERTIFICATE_FILES, "SSL_CERT_DIR"}


@dataclass(frozen=True)
class Result:
    argv: list[str]
    code: int
    output: str
    """The last `keep` lines of standard output and standard error together."""
    exceeded: str | None
    """Which limit it was stopped at: time or output."""
    log: Path | None

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.exceeded

    @property
    def ending(self) -> str:
        if self.exceeded:
            return f"ran past its {self.exceeded} limit"
        if self.code < 0:
            return f"was killed by signal {-self.code} ({signal.strsignal(-self.code)})"
        return f"exited with status {self.code}"

    def tail(self, count: int = 20) -> str:
        return "\n".join(f"  | {line}" for line in shortened(self.output).splitlines()[-count:])

    def check(self, what: str, cure: str) -> "Result":
        """Raise unless the command succeeded."""
        if self.ok:
            return self
        parts = [f"{what} {self.ending}.", f"  $ {shlex.join(self.argv)}", self.tail()]
        if self.log:
            parts.append(f"The full log is {self.log}")
        raise ReviveError("\n".join(filter(None, parts)), cure)


def require_unix() -> None:
    """Process groups and file locks, which every build relies on, do not exist on Windows."""
    if not hasattr(os, "killpg"):
        raise ReviveError(
            "This task needs Linux or macOS, and cannot run on Windows.",
            "Run it under WSL 2 or on Linux. `invoke doctor` says which suits your card.",
        )


def shortened(text: str) -> str:
    """With the middle cut out of each long line. An error can be at either end of one."""
    half = LONGEST_SHOWN // 2
    return "\n".join(
        line if len(line) <= LONGEST_SHOWN else f"{line[:half]} [...] {line[-half:]}"
        for line in text.splitlines()
    )


def run(
    argv: Argv,
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    log: Path | None = None,
    timeout: float | None = None,
    most_lines: int | None = None,
    watch: Callable[[str], None] | None = None,
    keep: int | None = 2000,
) -> Result:
    """Run a program with exactly `env` and no standard input, and leave none of it running."""
    command = [str(word) for word in argv]
    shown = [without_credentials(word) for word in command]
    lines: deque[str] = deque(maxlen=keep)
    exceeded = None

    def copy_output(pipe: IO[bytes]) -> None:
        nonlocal exceeded
        with pipe:
            for count, raw in enumerate(iter(lambda: pipe.readline(LONGEST_LINE), b"")):
                if count == most_lines:
                    exceeded = "output"
                    _signal(process, signal.SIGKILL)
                    return
                lines.append(without_credentials(raw.decode(errors="replace")))
                # A full disk or a closed terminal must not leave the child blocked on its pipe.
                with suppress(OSError, ValueError):
                    sink.write(lines[-1].encode())
                with suppress(OSError, ValueError):
                    if watch:
                        watch(lines[-1])

    with open(log or os.devnull, "ab", buffering=0) as sink:
        sink.write(os.fsencode(f"\n$ {shlex.join(shown)}\n"))
        process = _start(command, env, cwd)
        reader = threading.Thread(target=copy_output, args=[process.stdout], daemon=True)
        reader.start()
        try:
            with held(["/bin/sh", "-c", _GUARD, "guard", str(process.pid)]):
                process.wait(timeout)
        except subprocess.TimeoutExpired:
            exceeded = "time"
        finally:
            _stop(process)
            reader.join(GRACE_SECONDS)
    return Result(shown, process.returncode, "".join(lines), exceeded, log)


@contextmanager
def held(argv: Argv, env: Mapping[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    """Keep a program that waits on its input. It sees the end of it if this process is killed."""
    environment = {"PATH": os.defpath} if env is None else env
    process = _start([str(word) for word in argv], environment, None, stdin=subprocess.PIPE)
    with process:
        try:
            yield process
        finally:
            _signal(process, signal.SIGKILL)


def run_attached(argv: Argv, *, env: Mapping[str, str], cwd: Path) -> int:
    """Give a program the terminal, and with it Ctrl-C."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call([str(word) for word in argv], env=env, cwd=cwd)
    finally:
        signal.signal(signal.SIGINT, previous)


def _start(
    command: list[str], env: Mapping[str, str], cwd: Path | None, stdin: int = subprocess.DEVNULL
) -> subprocess.Popen[bytes]:
    require_unix()
    try:
        return subprocess.Popen(
            command,
            env=env,
            cwd=cwd,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise ReviveError(
            f"Cannot run {command[0]}: {error.strerror}.",
            "Check that it exists, is executable, and is on a disk not mounted with noexec.",
        ) from error


def _stop(process: subprocess.Popen[bytes]) -> None:
    try:
        if process.poll() is None:
            _signal(process, signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_SECONDS)
    finally:
        _signal(process, signal.SIGKILL)
        process.wait()


def _signal(process: subprocess.Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, number)


def clean_environment(*programs: Path) -> dict[str, str]:
    """A fixed environment, with the folders in `programs` first on PATH."""
    return {
        "PATH": ":".join([*map(str, programs), SYSTEM_PATH]),
        # TensorFlow's repository rules fail on any stderr output, even a locale warning.
        "LC_ALL": "C",
        "PYTHONNOUSERSITE": "1",
    }


def network_settings() -> dict[str, str]:
    """The user's proxy and certificate settings. They can hold passwords: never store them."""
    return {name: value for name, value in os.environ.items() if name in _NETWORK}


def pip_settings(verb: str, venv: Path = Path(sys.prefix), *also: str) -> dict[str, str]:
    """What `pip VERB` needs to reach the user's index. `also` names more settings to follow."""
    try:
        return {**pip_variables(verb, venv, *also), **network_settings()}
    except UnreadableSettings as error:
        raise BadInput(*error.args) from None
