"""Finds the items of a refused write that its validator never gets to, since it stops at the first fault."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from gate.findings import Place
from gate.model.server.faults import RuleViolation
from gate.model.server.mode import Mode
from gate.model.server.registry import Rule, Write
from gate.values import PathSteps

_MAX_FURTHER_ITEMS = 100  # Each costs another pass over the value.


def find_further_items(write: Write, rule: Rule, first: RuleViolation, mode: Mode) -> Iterator[Place]:
    """Yield the place of each other item of an array that breaks the same rule as the one `first` names.

    A baseline that accepts the first item must not accept the next ones with it.
    """
    rest = copy(write)
    violation: RuleViolation | None = first
    for _ in range(_MAX_FURTHER_ITEMS):
        if not (violation and violation.steps and int in map(type, violation.steps)):
            return
        try:
            rest.value = _without_item(rest.value, violation.steps)
            violation = rest.run_rule(rule, mode)
        except (AttributeError, LookupError, TypeError, ValueError):  # The rest has the wrong shape.
            return
        if violation:
            yield write.proposal.aspect, violation.path, None, violation.observed or violation.message


def _without_item(value: Any, steps: PathSteps) -> Any:
    """Return a copy of a value without the innermost item of an array that `steps` pass through."""
    step, *below = steps
    shortened = copy(value)
    if int in map(type, below):
        shortened[step] = _without_item(value[step], tuple(below))
    else:
        del shortened[step]
    return shortened
