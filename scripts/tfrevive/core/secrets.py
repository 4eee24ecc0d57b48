"""Takes passwords and tokens out of text that will be shown or stored."""

import logging
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

HIDDEN = "<hidden>"
# The first form is for a password with a slash in it, which must not be taken for a port.
_USER_AND_PASSWORD = re.compile(
    r"(?<=://)(?:[^/\s]*@|[^/\s:@\[]{0,200}:(?!\d*[/,])[^\s@]{0,500}@(?:[^/\s]*@)?)"
)
# Each server has its own name for a signature, so no value of a query is shown.
_QUERY = re.compile(rf"""(?<=[\w/])\?(?:[^\s'"#<>]|{HIDDEN})+""")
_PARAMETER = re.compile(r"(?<=[?&])([\w.%\[\]-]{1,60}=)?[^&]+")
# conda's channels take a token as the start of the path.
_CHANNEL_TOKEN = re.compile(r"(://[^/\s]+/t/)[^/\s]+")
_SECRET_NAME = r"(?:password|passwd|secret|token|credentials?|(?:api|access)[_-]?key)"
# Such as Java's -Dhttps.proxyPassword, and Bazel's --repo_env=INDEX_PASSWORD.
_SETTING = re.compile(
    rf"""((?:-D\w+\.[\w.]{{0,60}}|_env[= ]\w{{0,60}})(?i:{_SECRET_NAME})=)[^\s'"]+"""
)
# A value can hold spaces, so it runs to the next flag.
_HEADER = re.compile(r"""(--(?:remote|bes)\w*_header[= ]['"]?[^=\s]+=).*?(?=['"]? '?--|$)""", re.M)
# Bazel repeats a flag that it does not know, such as one of those with a slip in its name.
_MISSPELT = re.compile(
    rf"(?i)(--[\w-]{{1,60}}=[\w-]{{0,60}}(?:authorization|{_SECRET_NAME})=)"
    r"""(?:(?:bearer|basic) )?[^\s'"]+"""
)
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy")
_ADDRESSES = (*_PROXIES, *map(str.upper, _PROXIES), "PIP_PROXY", "CONDA_CHANNEL_ALIAS")


def without_credentials(text: str) -> str:
    if "@" in text:
        for login in _logins(tuple(os.environ.get(name, "") for name in _ADDRESSES)):
            text = text.replace(login, "")
        text = _USER_AND_PASSWORD.sub("", text)
    text = _QUERY.sub(_without_values, text)
    for pattern in (_CHANNEL_TOKEN, _SETTING, _HEADER, _MISSPELT):
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text


def _without_values(query: re.Match[str]) -> str:
    """A question mark is taken to start a query after an address, or before NAME=VALUE."""
    word = query.string[max(query.start() - 2000, 0) : query.start()].split()[-1]
    if "://" not in word and "=" not in query[0]:
        return query[0]
    return _PARAMETER.sub(lambda part: f"{part[1] or ''}{HIDDEN}", query[0])


def scrubbed(value: Any) -> Any:
    """The same, for every text in some plain data."""
    if isinstance(value, Mapping):
        return {
            key: HIDDEN if _is_secret(key, item) else scrubbed(item) for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return type(value)(map(scrubbed, value))
    return without_credentials(value) if isinstance(value, str) else value


def _is_secret(key: object, value: object) -> bool:
    return isinstance(value, str) and bool(re.search(rf"(?i){_SECRET_NAME}$", str(key)))


def hide_credentials(record: logging.LogRecord) -> bool:
    """A filter for a logger."""
    record.msg, record.args = without_credentials(record.getMessage()), ()
    return True


@lru_cache
def _logins(addresses: tuple[str, ...]) -> list[str]:
    """A proxy's address needs no scheme, so no pattern would find its password."""
    matches = (re.match(r"(?:\w+://)?(.*:.*@)", address) for address in addresses)
    return [match[1] for match in matches if match]
