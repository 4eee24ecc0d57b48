"""The short check that an environment passes before `install` hands it over."""

from tfrevive.core.console import step
from tfrevive.core.errors import ReviveError
from tfrevive.runtime.environment import Environment
from tfrevive.smoke.probing import probe
from tfrevive.smoke.report import Check


def try_environment(environment: Environment, library_path: str) -> list[Check]:
    variables = {"LD_LIBRARY_PATH": library_path, "CUDA_VISIBLE_DEVICES": ""}
    with step("Trying the environment"):
        checks = probe(environment, ["import", "matmul"], variables).checks
        if library_path and not environment.subject.contents.sycl:
            checks += probe(environment, ["libraries"], variables, script="check_system").checks
    for check in checks:
        if check.status == "failed":
            cause = f"The environment does not work ({check.name}): {check.reason}"
            raise ReviveError(cause, check.cure or f"See {environment.log}")
    return checks
