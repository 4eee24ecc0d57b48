"""The environment that child programs start from: nearly none of the user's."""

import os
import sys
from pathlib import Path

from tfrevive.core.errors import BadInput
from tfrevive.core.pip_settings import UnreadableSettings, pip_variables

# Without /usr/local, where a second CUDA, GCC or Bazel usually lives.
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
CERTIFICATE_FILES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO")
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_NETWORK = {*_PROXIES, *map(str.upper, _PROXIES), *CERTIFICATE_FILES, "SSL_CERT_DIR"}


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
