"""The environment that child programs start from: nearly none of the user's."""

import os
from pathlib import Path

# Without /usr/local, where a second CUDA, GCC or Bazel usually lives.
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
CERTIFICATE_FILES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "GIT_SSL_CAINFO")
_PROXIES = ("http_proxy", "https_proxy", "ftp_proxy", "all_proxy", "no_proxy")
_NETWORK = {*_PROXIES, *map(str.upper, _PROXIES), *CERTIFICATE_FILES, "SSL_CERT_DIR"}
_PIP_REDIRECTIONS = ("PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_PYTHON", "PIP_NO_DEPS")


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


def pip_settings() -> dict[str, str]:
    """The user's pip settings name their package index, so those do pass through."""
    settings = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("PIP_", "XDG_", "HOME")) and name not in _PIP_REDIRECTIONS
    }
    return {**settings, **network_settings(), "PIP_USER": "0"}
