"""Model-written profiles of typical machines. No such machine was examined."""

import re

from tests.support.command import ROOT

K10 = "sse sse2 pni cx16 lahf_lm popcnt abm sse4a"
CORE_2 = "sse sse2 pni ssse3 cx16 lahf_lm"
CELERON = f"{CORE_2} sse4_1 sse4_2 popcnt"
WITH_AVX = f"{CELERON} aes pclmulqdq xsave xsaveopt avx"


def profile(folder, card=None, flags=WITH_AVX, glibc="2.31", driver="470.256.02"):
    lines = ['system = "Linux"', 'architecture = "x86_64"', "cores = 2", "memory-mb = 8000"]
    lines += [f'cpu-flags = "{flags}"', f'glibc = "{glibc}"']
    if card:
        lines += [f'driver = "{driver}"', "[[cards]]", f'name = "{card}"']
    (file := folder / "machine.toml").write_text("\n".join(lines))
    return file


def first_model():
    """The manual's example, word for word."""
    return (ROOT / "docs/first_model.py").read_text()


def assert_it_learned(output):
    assert float(re.search(r"^Accuracy: (\S+)$", output, re.M)[1]) > 0.9, output
