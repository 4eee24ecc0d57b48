"""The error for anything that cannot be converted exactly."""

from tfrevive.core.errors import ReviveError
from tfrevive.plan.resolve import DEFAULT_TARGET


def cannot(cause: str) -> ReviveError:
    cure = f"No wheel is made, as it could compute wrongly. Use --target={DEFAULT_TARGET} instead."
    return ReviveError(cause, cure)
