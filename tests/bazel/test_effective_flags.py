from dataclasses import replace

from tests.support.plans import plan_for
from tfrevive.bazel.bazelrc import conflicts, effective_flags


def test_a_flag_with_spaces_comes_back_whole_in_either_spelling():
    wanted = ["--copt=-DGREETING=two --words", "--action_env=NAME=a b"]
    said = "  Inherited 'build' options: --copt=-DGREETING=two --words --action_env NAME=a b --last"
    flags = effective_flags(said, [], wanted)
    assert flags == [*wanted, "--last"]
    assert list(conflicts(replace(plan_for("demo"), flags=wanted, recorded={}), flags)) == []
