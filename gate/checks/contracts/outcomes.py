"""A promise that a contract makes, and what came of measuring it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RuleOutcome:
    status: Literal["passed", "failed", "not-measured"]
    message: str = ""  # empty where another rule's finding says it all
    aspect: str | None = None
    expected: str | None = None
    observed: str | None = None


@dataclass(frozen=True)
class Rule:
    name: str  # stays the same when the promised value changes
    promise: object
    line: int
    outcome: RuleOutcome


MET = RuleOutcome("passed")


def broken(
    message: str, aspect: str, expected: str | None = None, observed: str | None = None
) -> RuleOutcome:
    return RuleOutcome("failed", message, aspect, expected, observed)


def unmeasured(what: str, reason: str) -> RuleOutcome:
    """The reason names the aspect that would measure it."""
    return RuleOutcome("not-measured", f"{what} is not measured: {reason}")


def worst(outcomes: Iterable[RuleOutcome]) -> RuleOutcome:
    """Of a promise with several parts."""
    order = ("failed", "not-measured", "passed")
    return min(outcomes, key=lambda outcome: order.index(outcome.status), default=MET)
