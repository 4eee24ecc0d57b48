"""Mixes of versions that users have reported on. The labels are model-labelled."""

import pytest

from tests.support.plans import errors, plan_for

# Versions that the catalogue lacks. Nothing is downloaded, so the pins are placeholders.
MORE = "".join(
    f'[{name}]\nurl = "https://files.example.org/file"\nsha256 = "{"0" * 64}"\nunpack = "{how}"\n'
    for name, how in [
        ('cuda."11.0.3+own"', "runfile"),
        ('cuda."11.1.1+own"', "runfile"),
        ('cuda."11.5.2+own"', "runfile"),
        ('computecpp."0.7.0+own"', "archive"),
    ]
)


@pytest.fixture
def planned(tmp_path):
    (tmp_path / "more.toml").write_text(MORE)
    return lambda request_: plan_for(*request_.split(), toolchains=tmp_path / "more.toml")


@pytest.mark.parametrize(
    "request_",
    [
        "cc30 tensorflow=2.3.2 cuda=11.0.3+own cudnn=8.0.5 capabilities=6.1",
        "cc30 tensorflow=2.3.2 cuda=11.0.3+own capabilities=6.1",
        "cc30 tensorflow=2.3.2 host-gcc=8",
        "cc30 tensorflow=1.14 cuda=10.1",
        "cpu-noavx tensorflow=2.4.1 host-gcc=9",
        "sycl tensorflow=1.6 computecpp=0.6",
    ],
)
def test_a_mix_that_has_worked_is_accepted(planned, request_):
    assert not errors(planned(request_))


@pytest.mark.parametrize(
    ("request_", "rule", "reason"),
    [
        ("cc30 cuda=11.1 cudnn=8.1 capabilities=6.1", "tensorflow-accepts-cuda", "<11.1"),
        ("cc30 tensorflow=1.13 cuda=10.1", "tensorflow-accepts-cuda", "<10.1"),
        ("cc30 tensorflow=2.4 cuda=10.0", "tensorflow-accepts-cuda", ">=10.1"),
        (
            "sycl tensorflow=2.3.2 bazel=3.1.0 python=3.8.20 host-gcc=7.5",
            "computecpp-accepts-bazel",
            "toolchain_config",
        ),
        ("sycl tensorflow=2.1 host-gcc=7.5", "computecpp-accepts-bazel", "toolchain_config"),
        (
            "sycl tensorflow=1.8.0 computecpp=0.7.0+own host-gcc=7.5",
            "tensorflow-accepts-computecpp",
            "map_allocator",
        ),
        (
            "cpu-noavx tensorflow=2.4.1 bazel=3.1.0 python=3.8.20+numpy1.19 host-gcc=11",
            "tensorflow-accepts-host-gcc",
            "<limits>",
        ),
        ("cc30 cuda=none host-gcc=11", "tensorflow-accepts-host-gcc", "<limits>"),
        ("cpu-noavx tensorflow=2.12 host-gcc=7", "tensorflow-accepts-host-gcc", "StatusOr"),
    ],
)
def test_a_mix_that_has_failed_is_refused_for_its_reason(planned, request_, rule, reason):
    ((found, finding),) = errors(planned(request_)).items()
    assert found == rule
    assert reason in finding.cause


@pytest.mark.parametrize(
    "request_", ["cc35 tensorflow=2.12 cuda=11.5", "cpu-noavx tensorflow=2.10 host-gcc=8"]
)
def test_a_doubtful_mix_gets_a_warning(planned, request_):
    assert [finding.severity for finding in planned(request_).findings] == ["warning"]
