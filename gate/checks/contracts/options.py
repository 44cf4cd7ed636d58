"""Holds a column to its `logicalTypeOptions`."""

import operator
from collections.abc import Callable, Mapping
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any

from gate.checks.contracts.assertions import RESULTS
from gate.checks.contracts.catalog import Column, Dataset
from gate.checks.contracts.native import Native
from gate.checks.contracts.outcomes import MET, RuleOutcome, broken, unmeasured, worst
from gate.checks.contracts.profiles import newest
from gate.checks.contracts.quality import PROFILE, fitting
from gate.text import compact

_LIMITS: dict[str, tuple[str, Callable[[Any, Any], bool]]] = {
    "minimum": ("min", operator.ge),
    "exclusiveMinimum": ("min", operator.gt),
    "maximum": ("max", operator.le),
    "exclusiveMaximum": ("max", operator.lt),
}


def type_options(options: Mapping[str, Any], column: Column, dataset: Dataset) -> RuleOutcome:
    return worst(_option(name, promise, column, dataset) for name, promise in options.items())


def _option(name: str, promise: Any, column: Column, dataset: Dataset) -> RuleOutcome:
    what = f"`{name}` of `{column.name}`"
    if name in _LIMITS:
        return _limit(what, promise, column, dataset, *_LIMITS[name])
    if name == "required":
        return worst(_required(f"{column.name}.{child}", dataset) for child in promise)
    length = Native.parse(column.native_type).length
    if name == "maxLength" and length is not None and length <= promise:
        return MET
    if name == "minLength":
        return _every_value(what, promise, column, dataset, lambda value: len(value) >= promise)
    if name == "maxLength":
        return _every_value(what, promise, column, dataset, lambda value: len(value) <= promise)
    if name == "pattern" and (fits := fitting(promise)):
        return _every_value(what, promise, column, dataset, fits)
    return unmeasured(what, f"no aspect states it; as a quality rule, an `{RESULTS}` would")


def _limit(
    what: str, promise: Any, column: Column, dataset: Dataset, field: str, holds: Callable[[Any, Any], bool]
) -> RuleOutcome:
    limit = _ordered(str(promise))
    extremes = newest(dataset, column.name, lambda profiled: profiled.field.get(field))
    if limit is None or {type(_ordered(text)) for text in extremes} != {type(limit)}:
        return unmeasured(
            what, f"a `{PROFILE}` of the whole table would, with a number or a day as `{field}`"
        )
    for text in extremes:
        if not holds(_ordered(text), limit):
            return broken(f"{what} does not hold", PROFILE, str(promise), f"{field} {text}")
    return MET


def _ordered(text: str) -> Decimal | date | None:
    """A time of day is left out: its zone is not known."""
    try:
        number = Decimal(text)
    except InvalidOperation:
        try:
            return date.fromisoformat(text)
        except ValueError:
            return None
    return None if number.is_nan() else number


def _every_value(
    what: str, promise: Any, column: Column, dataset: Dataset, fits: Callable[[str], bool]
) -> RuleOutcome:
    misfits = newest(dataset, column.name, lambda profiled: profiled.matching(lambda value: not fits(value)))
    if rows := max((count.least for count in misfits), default=0):
        return broken(f"{what} does not hold", PROFILE, compact(promise), f"at least {rows:,} rows break it")
    if misfits and not any(count.most for count in misfits):
        return MET
    return unmeasured(what, f"a `{PROFILE}` of the whole table with all `distinctValueFrequencies` would")


def _required(name: str, dataset: Dataset) -> RuleOutcome:
    child = dataset.column(name)
    if child is None or child.nullable:
        observed = "nullable" if child else "missing"
        return broken(
            f"the required column `{name}` is {observed}", "schemaMetadata", "not nullable", observed
        )
    return MET if child.stored else unmeasured(f"`{name}`", "a field of its own in `schemaMetadata` would")
