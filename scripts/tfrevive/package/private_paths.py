"""Takes the builder's own folders out of what is passed on with a wheel.

A path in the cache starts with $TF_REVIVE_HOME, and one of the system's stays as it is. Any other
starts with $HOME or $LOCAL, and keeps only an ending that says what it is, such as bin/gcc.
"""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

from tfrevive.core.folders import PROJECT, Cache

# Where a path can start: after a separator, an option such as -I, or a file's scheme.
_START = (
    r"(?:(?<![^\s=:,;'\"`(\[{<>@|])|(?<=-[A-Z])|(?<=file://)|(?<=unix://)|(?<=file://localhost)"
    r"|(?<=-isystem)|(?<=-iquote)|(?<=-idirafter)|(?<=-include)|(?<=-isysroot))"
)
# Two slashes begin a Bazel label, or the host in an address. /GPU:0 is TensorFlow's for a device.
_DEVICE = r"(?i:job|replica|task|(?:physical_)?device|(?:xla_)?[cg]pu|sycl):"
_ROOT = rf"/(?!{_DEVICE})(?=[^\s/:,;'\"])|~[\w.-]*(?=/)"
_LETTER = r"(?:(?![=@]/)[^\s:,;'\"`()<>]|'\"'\"'(?=\w)|(?<=\w)'(?=\w)|\(\w+\))"
# In a sentence, a space ends a path, unless the next word goes on with it.
_REST_IN_TEXT = rf"(?:{_LETTER}| (?=[^\s/:,;'\"`=<>$~-][^\s/:,;'\"`=<>]{{0,255}}/[^/]))*"
_REST_IN_FLAG = rf"(?:{_LETTER}|[,;]? +(?=[^\s/-]))*"
_KEPT_UNTIL = re.compile(r"([ =@])")
_FLAG = re.compile(r"(build '?)?--?\w[^\n]*")
_SYSTEM = re.compile(
    r"(/usr)?/(s?bin|lib(32|64|exec)?|include|share)(/.*)?"
    r"|/(usr/local|opt|Developer/NVIDIA)/(cuda|CUDA)[\d.-]*(/.*)?"
    r"|/usr/local/(s?bin(/[^/]*)?|lib(64)?|include)"
    r"|/(etc|proc|sys)(/.*)?|/dev/[^/]*|/(usr|usr/local|opt|tmp|dev)/?"
)
_TELLING = re.compile(
    r"s?bin|lib(32|64)?|include|(site|dist)-packages|(gcc|g\+\+|clang|nvcc|bazel|python|cuda)[\d.-]*"
    r"|.+\.(whl|patch|diff|log|py|h|cc?|so[\d.]*|run|tgz|zip|tar(\.\w+)?)"
)


class PathHider:
    def __init__(self, cache: Cache, known: Iterable[str | Path] = ()) -> None:
        """`known` paths are found whole, even with commas or spaces in their names."""
        self._cache = str(cache.root)
        self._homes = [str(home) for home in (Path.home(), Path.home().resolve()) if home.name]
        given = map(Path, [*known, *self._homes, cache.root, PROJECT, sys.prefix, Path.cwd()])
        paths = {str(parent) for path in given for parent in (path, *path.parents) if parent.name}
        # The second spelling is that inside a shell's quotes.
        spellings = {
            spelling for path in paths for spelling in (path, path.replace("'", "'\"'\"'"))
        }
        whole = map(re.escape, sorted((s for s in spellings if s[0] == "/"), key=len, reverse=True))
        start = f"(?=[/~]){_START}(?:{'|'.join([*whole, _ROOT])})"
        self._in_text = re.compile(start + _REST_IN_TEXT)
        self._in_flag = re.compile(start + _REST_IN_FLAG)

    def data(self, value: Any) -> Any:
        """For plain data. It comes back as JSON would give it."""
        if isinstance(value, Mapping):
            return {self.data(key): self.data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(item) for item in value]
        if not isinstance(value, str):
            return value
        is_one_value = value.startswith("/") or _FLAG.fullmatch(value)
        return self._in_flag.sub(self._hidden, value) if is_one_value else self.text(value)

    def text(self, text: str) -> str:
        return self._in_text.sub(self._hidden, text)

    def _hidden(self, match: re.Match[str]) -> str:
        path = match[0].rstrip(".]} ")
        stop = match[0][len(path) :]
        if _is_in(path, self._cache) and "/../" not in path:
            return "$TF_REVIVE_HOME" + self._kept(match[0], len(self._cache))
        home = next((folder for folder in self._homes if _is_in(path, folder)), "")
        if not home and _SYSTEM.fullmatch(os.path.normpath(_KEPT_UNTIL.split(path)[0])):
            return self._kept(match[0], 0)
        name = "$HOME" if home or path.startswith("~") else "$LOCAL"
        parts = path[len(home) :].split("/")[1:]
        ending = list(takewhile(_TELLING.fullmatch, reversed(parts)))[::-1]
        return "/".join([name, *(["..."] if ending != parts else []), *ending]) + stop

    def _kept(self, text: str, start: int) -> str:
        """The text from `start`. A path that is kept must not shelter another after it."""
        path, *rest = _KEPT_UNTIL.split(text[start:], maxsplit=1)
        return path + self.text("".join(rest))


def _is_in(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")
