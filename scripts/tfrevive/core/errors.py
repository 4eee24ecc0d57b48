"""Failures that a user is told about without a traceback."""

from collections.abc import Iterable

from tfrevive.core.near_names import in_order, nearest_names


class ReviveError(Exception):
    """A step or a check failed. `cause` says what happened and `cure` what to do next."""

    exit_code = 1

    def __init__(self, cause: str, cure: str) -> None:
        super().__init__(cause, cure)
        self.cause = cause
        self.cure = cure

    def __str__(self) -> str:
        return f"{self.cause}\n{self.cure}"


class BadInput(ReviveError):
    """An option or a file is wrong, or the plan was refused."""

    exit_code = 2


def did_you_mean(word: str, valid: Iterable[str]) -> str:
    """A question and a space, or nothing if no name is near."""
    nearest = " or ".join(f"'{name}'" for name in nearest_names(word, valid))
    return f"Did you mean {nearest}? " if nearest else ""


def suggest(word: str, valid: Iterable[str]) -> str:
    """The cure for a name or a version that is not among `valid`."""
    choices = in_order(valid)
    return f"{did_you_mean(word, choices)}Choose from: {', '.join(choices)}."
