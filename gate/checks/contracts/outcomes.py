"""Define a rule of a contract, and the outcome of checking it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class RuleOutcome:
    """Say whether a rule passed, failed or could not be checked, with the details for its finding."""

    status: Literal["passed", "failed", "not-measured"]
    message: str = ""  # empty if the rule passed, or if another rule's finding already reports the cause
    aspect: str | None = None
    expected: str | None = None
    observed: str | None = None


@dataclass(frozen=True)
class Rule:
    """Describe one promise of a contract, on the line where it is written, with its outcome."""

    name: str  # stored in records and JUnit, so it stays the same when the promised value changes
    promise: object
    line: int
    outcome: RuleOutcome


PASSED = RuleOutcome("passed")


def failed(
    message: str, aspect: str, expected: str | None = None, observed: str | None = None
) -> RuleOutcome:
    """Return the outcome of a rule that the given aspect shows to be broken."""
    return RuleOutcome("failed", message, aspect, expected, observed)


def not_checked(what: str, reason: str) -> RuleOutcome:
    """Return the outcome of a rule that could not be checked. `reason` says what to emit, or why not."""
    return RuleOutcome("not-measured", f"{what} was not checked: {reason}")


def worst_outcome(outcomes: Iterable[RuleOutcome]) -> RuleOutcome:
    """Return the worst outcome among the parts of one rule: failed, then not checked, then passed."""
    order = ("failed", "not-measured", "passed")
    return min(outcomes, key=lambda outcome: order.index(outcome.status), default=PASSED)
