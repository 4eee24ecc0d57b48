import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.plans import plan_for
from tfrevive.catalog.entries import KINDS
from tfrevive.catalog.load import load_catalog
from tfrevive.catalog.model import SETTABLE_KEYS, Conda, Wheels
from tfrevive.core.errors import BadInput
from tfrevive.core.folders import PROJECT

MINE = '[targets.mine]\nbase = "cc30"  # café\ncuda = "10.2"\ncapabilities = ["3.5", "3.0"]\n'
HASH = "a" * 64
PIN = f'[bazel."3.7.2"]\nurl = "http://127.0.0.1/bazel"\nsha256 = "{HASH}"\nunpack = "program"\n'


def write(folder, text):
    file = folder / "mine.toml"
    file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return file


def test_every_pin_says_where_its_checksum_is_from():
    tools = [tool for kind in load_catalog().tools.values() for tool in kind.values()]
    for tool in tools:
        wanted = "computed" if isinstance(tool.source, Conda | Wheels) else "recipe: "
        # The integration tests hash these.
        if tool.kind == "bazel" and tool.label in ("0.21.0", "0.24.1", "0.26.1", "2.0.0"):
            wanted = "computed"
        assert all(pin.checksum_from.startswith(wanted) for pin in tool.pins), tool
    locks = {tool.source.lock for tool in tools if isinstance(tool.source, Conda)}
    locks |= {ready.lock for ready in load_catalog().ready.values() if ready.lock.exists()}
    locks |= {tool.bridge.lock for tool in tools if tool.bridge and tool.bridge.lock.exists()}
    assert locks == set((PROJECT / "locks").iterdir())
    assert not any("://" in lock.read_text() for lock in locks)


@pytest.mark.parametrize(
    "saved",
    [
        MINE.encode(),
        MINE.encode("utf-8-sig"),
        MINE.replace("\n", "\r\n").encode(),
        MINE.replace("\n", "  \n\n\t").encode(),
        MINE.rstrip().encode(),
        MINE.replace('["3.5", "3.0"]', '" 3.0, 3.5 "').encode(),
    ],
)
def test_a_users_target_however_it_is_saved(tmp_path, saved):
    target = plan_for("mine", toolchains=write(tmp_path, saved)).target
    assert target.tools["cuda"].version == "10.2.89"
    assert target.tools["cudnn"].label == "7.6.5+cuda10.2"
    assert target.capabilities == ("3.0", "3.5")
    assert target.evidence == "Not tested."


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (MINE.replace("\n", "\r"), "carriage return"),
        (f"```toml\n{MINE}```\n", "backticks"),
        (MINE.replace("base = ", "base =\xa0"), "U+00A0 no-break space"),
        (MINE.replace('"cc30"', "\u201ccc30\u201d"), "U+201C left double quotation mark"),
    ],
)
def test_what_pasting_brings_is_named(tmp_path, saved, cause):
    with pytest.raises(BadInput) as caught:
        load_catalog(write(tmp_path, saved))
    assert cause in str(caught.value)


def test_an_override_keeps_what_it_does_not_mention(tmp_path):
    text = '[tensorflow."2.3.2"]\nconfigure = { TF_NEW = "1" }\n'
    plan = plan_for(toolchains=write(tmp_path, text))
    assert (plan.configure_env["TF_NEW"], plan.configure_env["TF_NEED_ROCM"]) == ("1", "0")
    assert plan.flags == plan_for().flags


def test_a_path_in_a_file_is_relative_to_that_file(tmp_path):
    (tmp_path / "gcc").touch(0o755)
    file = write(tmp_path, '[targets.cc30]\nhost-gcc = "./gcc"\n')
    assert plan_for(toolchains=file).environment["CC"] == str(tmp_path / "gcc")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[targets.cc30]\nhost_gcc = "8"', ["targets.cc30.host_gcc", "Did you mean 'host-gcc'"]),
        ("[target.cc30]", ["target is not a known key", "Did you mean 'targets'"]),
        ("[targets.cc30]\npython = 3.10", ["targets.cc30.python is 3.1", "in quotes"]),
        ('[targets.cc30]\nxla = "no"', ["targets.cc30.xla", "true or false"]),
        ('[targets.cc30]\ncuda = "10.11"', ["targets.cc30.cuda", "Did you mean '10.2.89'"]),
        ('[targets.new]\ncuda = "10.1"', ["targets.new.tensorflow is missing", "base ="]),
        ('[targets.new]\nbase = "cc3"', ["targets.new.base", "Did you mean 'cc30'"]),
        ('[targets."../up"]\nbase = "cc30"', ["cannot be a name"]),
        ("[cuda.10.1]", ["cuda.10.1", "in quotes"]),
        ("[targets.cc30]\ncuda = “10.1”", ["not valid TOML", "line 2", "straight quotes"]),
        ("format = 2", ["format is 2", "Upgrade"]),
        (MINE.encode("utf-16"), ["not UTF-8", "Save it again"]),
        pytest.param("#" * (1 << 21), ["1 MiB limit"], id="huge"),
        pytest.param("a = " + "[" * 100_000, ["not valid TOML"], id="deep"),
        (PIN.replace(HASH, "abc"), ['bazel."3.7.2".sha256', "64 hexadecimal"]),
        (PIN.replace("sha256", "sha265"), ["Did you mean 'sha256'"]),
        (PIN.replace(f'sha256 = "{HASH}"', ""), ["sha256 is missing"]),
        (PIN.replace("program", "progam"), ["Did you mean 'program'"]),
        (PIN + 'file = "../x"', ["plain file name"]),
        (PIN + 'accepts = { python = "new" }', ["accepts.python", "range of versions"]),
        (PIN + "conda = []", ["conda does not go with url"]),
        ('[tensorflow."2.3.2"]\nflags = ["--a\\nimport /x"]', ["flags", "--name=value"]),
        ('[gcc."7.5.0"]\nconda = ["gcc"]', ["gcc-7.5.0.toml does not exist", "relock gcc-7.5.0"]),
        ('[requirements]\n"<2" = ["a b c"]', ["Write a requirement"]),
    ],
)
def test_a_mistake_is_named_with_its_cure(tmp_path, text, words):
    with pytest.raises(BadInput) as caught:
        plan_for(toolchains=write(tmp_path, text))
    for word in words:
        assert word in str(caught.value)


def test_a_lock_for_other_packages_is_refused(tmp_path):
    (tmp_path / "locks").mkdir()
    (tmp_path / "locks/gcc-7.5.0.toml").write_text((PROJECT / "locks/gcc-8.5.0.toml").read_text())
    with pytest.raises(BadInput, match="made for other packages"):
        plan_for(toolchains=write(tmp_path, '[gcc."7.5.0"]\nconda = ["gcc"]'))


KEYS = [*SETTABLE_KEYS, "base", "url", "size", "accepts", "expect", "flags", "gate", "configure"]
KEYS += ["git", "commit", "path", "parts", "optional", "imports", "replace", "system", "user-rc"]
VALUES = ['""', '"3.0"', '"/"', '"\\u0000/"', "-1", "3.5", "true", "[]", "[1]", "{}", "{a = 1}"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(["targets.cc30", 'tensorflow."2.3.2"', *(f'{kind}."9"' for kind in KINDS)]),
    st.dictionaries(st.sampled_from(KEYS), st.sampled_from(VALUES), max_size=2),
)
def test_any_values_give_a_plan_or_a_message(tmp_path, section, values):
    text = "\n".join([f"[{section}]", *(f"{key} = {value}" for key, value in values.items())])
    try:
        outcome = plan_for(toolchains=write(tmp_path, text)).bazel_build()[-1]
    except BadInput as error:
        outcome = error.cause
    assert "build_pip_package" in outcome or "mine.toml" in outcome


def test_the_shipped_file_passes_the_checks_that_a_users_gets():
    assert load_catalog(PROJECT / "toolchains.toml").requirements == load_catalog().requirements
