"""Check a column against its `logicalTypeOptions`."""

import operator
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any

from gate.checks.contracts.assertions import RUN_EVENT
from gate.checks.contracts.catalog import Column, Dataset
from gate.checks.contracts.dataset_profiles import read_newest_profile
from gate.checks.contracts.native_types import NativeType
from gate.checks.contracts.outcomes import PASSED, RuleOutcome, failed, not_checked, worst_outcome
from gate.checks.contracts.quality import PROFILE, build_pattern_test
from gate.text import compact

# For each option, the field of a column's profile that it limits, and the comparison that must be true.
_LIMITS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "minimum": ("min", operator.ge),
    "exclusiveMinimum": ("min", operator.gt),
    "maximum": ("max", operator.le),
    "exclusiveMaximum": ("max", operator.lt),
}


def check_type_options(options: Mapping[str, Any], column: Column, dataset: Dataset) -> RuleOutcome:
    """Check a column against each of a contract's `logicalTypeOptions`, and return the worst outcome."""
    return worst_outcome(_check_option(name, promise, column, dataset) for name, promise in options.items())


def _check_option(name: str, promise: Any, column: Column, dataset: Dataset) -> RuleOutcome:
    """Check a column against one entry of `logicalTypeOptions`, such as `minimum` or `pattern`.

    `promise` is the entry's value. Most are checked by the newest `datasetProfile`. An option that no aspect
    can confirm is "not measured".
    """
    what = f"`{name}` of `{column.name}`"
    if name in _LIMITS:
        return _check_limit(what, promise, column, dataset, *_LIMITS[name])
    if name == "required":
        return worst_outcome(_check_required_child(f"{column.name}.{child}", dataset) for child in promise)
    length = NativeType.parse(column.native_type).length
    if name == "maxLength" and length is not None and length <= promise:
        return PASSED
    if name == "minLength":
        return _check_every_value(what, promise, column, dataset, lambda value: len(value) >= promise)
    if name == "maxLength":
        return _check_every_value(what, promise, column, dataset, lambda value: len(value) <= promise)
    fits = build_pattern_test(promise) if name == "pattern" else None
    if fits:
        return _check_every_value(what, promise, column, dataset, fits)
    return not_checked(
        what, f"no aspect states it; write it as a quality rule, and emit an `{RUN_EVENT}` to check it"
    )


def _check_limit(
    what: str,
    promise: Any,
    column: Column,
    dataset: Dataset,
    field: str,
    is_within: Callable[[Any, Any], bool],
) -> RuleOutcome:
    """Check a column's `min` or `max` in the newest `datasetProfile` against a contract's limit, `promise`.

    The outcome is "not measured" unless both are numbers or both are dates.
    """
    limit = _parse_comparable(str(promise))
    extremes = read_newest_profile(dataset, column.name, lambda profiled: profiled.field.get(field))
    if limit is None or {type(_parse_comparable(text)) for text in extremes} != {type(limit)}:
        return not_checked(
            what, f"emit a `{PROFILE}` of the whole table, with a number or a day as `{field}`, to check it"
        )
    for text in extremes:
        if not is_within(_parse_comparable(text), limit):
            return failed(f"{what} does not hold", PROFILE, str(promise), f"{field} {text}")
    return PASSED


def _parse_comparable(text: str) -> Decimal | date | None:
    """Parse a number or a day, or return None. A time of day gives None too, since its zone is unknown."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        try:
            return date.fromisoformat(text)
        except ValueError:
            return None
    return None if number.is_nan() else number


def _check_every_value(
    what: str, promise: Any, column: Column, dataset: Dataset, fits: Callable[[str], bool]
) -> RuleOutcome:
    """Check that `fits` accepts every value that the newest `datasetProfile` lists for a column.

    One rejected value fails. It passes only if the listed values cover every non-null row, and is otherwise
    "not measured".
    """
    misfits = read_newest_profile(
        dataset, column.name, lambda profiled: profiled.count_matching(lambda value: not fits(value))
    )
    if rows := max((count.least for count in misfits), default=0):
        return failed(f"{what} does not hold", PROFILE, compact(promise), f"at least {rows:,} rows break it")
    if misfits and not any(count.most for count in misfits):
        return PASSED
    return not_checked(
        what, f"emit a `{PROFILE}` of the whole table with all `distinctValueFrequencies` to check it"
    )


def _check_required_child(name: str, dataset: Dataset) -> RuleOutcome:
    """Check that a nested column which an object's `required` option lists exists and is not nullable."""
    child = dataset.column(name)
    if child is None or child.nullable:
        observed = "nullable" if child else "missing"
        return failed(
            f"the required column `{name}` is {observed}", "schemaMetadata", "not nullable", observed
        )
    if child.stored:
        return PASSED
    return not_checked(f"`{name}`", "emit a field of its own in `schemaMetadata` to check it")
