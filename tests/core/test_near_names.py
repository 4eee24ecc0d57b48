import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tfrevive.core.errors import nearest_names, suggest

CUDA = "8.0.61+macos 10.0.130 10.1.243 10.2.89 11.8.89 12.4.131"
PYTHON = "3.6+macos 3.6.15 3.7.12 3.8.20 3.8.20+numpy1.19 3.11.17"
TENSORFLOW = "1.9.0+codeplay 1.15.5 2.1.3 2.3.2 2.4.1 2.14.1 demo"
ROUTES = "official-2.2 official-2.14 official-2.14-cpu conda-forge-2.6 cc30 cc35 cc30-tf2.1"


@pytest.mark.parametrize(
    ("word", "valid", "nearest"),
    [
        ("10.3", CUDA, "10.2.89"),
        ("10.11", CUDA, "10.2.89"),
        ("10.1.105", CUDA, "10.1.243"),
        ("v10.1", CUDA, "10.1.243"),
        ("13", CUDA, "12.4.131"),
        ("3.12", PYTHON, "3.11.17"),
        ("3.1", PYTHON, "3.6.15"),
        ("3.10", PYTHON, "3.11.17 3.8.20"),
        ("2.9", TENSORFLOW, "2.4.1 2.14.1"),
        ("2.13.0rc1", TENSORFLOW, "2.14.1 2.4.1"),
        ("dmeo", TENSORFLOW, "demo"),
        ("10", "system 7.5.0 8.5.0 11.4.0", "11.4.0 8.5.0"),
        ("7.6.4+cuda10.1", "7.6.5+cuda10.0 7.6.5+cuda10.1", "7.6.5+cuda10.1"),
        ("official-2.12", ROUTES, "official-2.14 official-2.2"),
        ("official-2.1", ROUTES, "official-2.2"),
        ("oficial-2.15-cpu", ROUTES, "official-2.14-cpu"),
        ("2.6", ROUTES, "conda-forge-2.6"),
        ("cc37", ROUTES, "cc35"),
        ("CC3", ROUTES, "cc30"),
        ("zzz", ROUTES, ""),
        ("2.9", "", ""),
    ],
)
def test_the_nearest(word, valid, nearest):
    assert nearest_names(word, valid.split()) == nearest.split()


def test_versions_are_listed_by_number():
    cure = suggest("3.9", ["3.11", "3.8", "3.6"])
    assert cure == "Did you mean '3.8' or '3.11'? Choose from: 3.6, 3.8, 3.11."


@settings(max_examples=40)
@given(st.text("0123456789.+-vc \n²٣", max_size=30))
def test_only_valid_names_are_offered(word):
    valid = f"{CUDA} {ROUTES}".split()
    assert set(nearest_names(word, valid)) <= set(valid)
