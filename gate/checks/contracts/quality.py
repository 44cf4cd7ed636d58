"""Check a contract's quality rules against dataset profiles and the results of assertions."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import Any

from gate.checks.contracts.assertions import RUN_EVENT, fall_back_on_assertions, find_query_results
from gate.checks.contracts.catalog import Dataset
from gate.checks.contracts.dataset_profiles import ColumnProfile, Count, read_newest_profile
from gate.checks.contracts.documents import Section
from gate.checks.contracts.outcomes import PASSED, Rule, RuleOutcome, failed, not_checked
from gate.text import compact

PROFILE = "datasetProfile"
_EMIT_AN_ASSERTION = f"emit an assertion of that id or name, with its `{RUN_EVENT}`, to check it"

# The standard defines "between" as greater than the one and less than the other.
_COMPARISONS: dict[str, Callable[[float, Any], bool]] = {
    "mustBe": operator.eq,
    "mustNotBe": operator.ne,
    "mustBeGreaterThan": operator.gt,
    "mustBeGreaterOrEqualTo": operator.ge,
    "mustBeLessThan": operator.lt,
    "mustBeLessOrEqualTo": operator.le,
    "mustBeBetween": lambda value, ends: min(ends) < value < max(ends),
    "mustNotBeBetween": lambda value, ends: not min(ends) < value < max(ends),
}

_CountRows = Callable[[ColumnProfile], Count | None]


class _CannotCheck(Exception):
    """Signal that a rule cannot be checked. The message says what to emit so that it can."""


def check_quality(element: Section, dataset: Dataset, column: str | None = None) -> Iterator[Rule]:
    """Check each `quality` rule of a contract's table or column, and yield the rule with its outcome.

    The dataset's `datasetProfile` aspects or the results of its assertions decide.
    """
    for rule in element.get("quality", ()):
        kind = rule.get("type", "library" if "metric" in rule else "text")
        kind = rule["metric"] if kind == "library" else kind
        comparison = next((name for name in _COMPARISONS if name in rule), None)
        label = rule.get("id") or rule.get("name") or ".".join(part for part in (kind, comparison) if part)
        what = f"the quality rule `{label}`" + (f" of `{column}`" if column else "")
        try:
            outcome = _check_comparison(rule, kind, comparison, what, dataset, column)
        except _CannotCheck as reason:
            outcome = not_checked(what, str(reason))
        outcome = fall_back_on_assertions(outcome, [rule.get("id"), rule.get("name")], what, dataset, column)
        name = "/".join(part for part in ("quality", column, label) if part)
        yield Rule(name, rule, rule.line, outcome)


def _check_comparison(
    rule: Section, kind: str, comparison: str | None, what: str, dataset: Dataset, column: str | None
) -> RuleOutcome:
    """Check a quality rule's condition, such as `mustBeLessThan: 5`, against the value that was measured.

    The value comes from the newest `datasetProfile`, or from an assertion's result for a SQL rule, and may be
    known only as a range. The rule fails if the whole range breaks it, and passes if none of it does.
    Otherwise `_CannotCheck` is raised.
    """
    if comparison is None or kind in ("text", "custom"):
        raise _CannotCheck(_EMIT_AN_ASSERTION)
    bound = rule[comparison]
    unit = rule.get("unit", "rows").lower()
    if type(bound) not in (int, float) and not comparison.endswith("Between"):
        raise _CannotCheck(f"{compact(bound)} is not a number; {_EMIT_AN_ASSERTION}")
    if kind == "sql":
        aspect = RUN_EVENT
        counts = _measure_by_query(rule["query"], dataset)
    else:
        aspect = PROFILE
        counts = _measure_by_profile(kind, rule.get("arguments") or {}, unit, dataset, column)
    results = {count: _possible_results(count, comparison, bound) for count in sorted(counts)}
    for count, possible in results.items():
        if possible == {False}:
            expected = f"{comparison} {compact(bound)}"
            expected += ", both ends excluded" if comparison == "mustBeBetween" else ""
            at_least = "at least " if count.least < count.most else ""
            return failed(f"{what} does not hold", aspect, expected, f"{at_least}{count.least:,} {unit}")
    if any(False in possible for possible in results.values()):
        raise _CannotCheck(
            f"the `{PROFILE}` only bounds the count; emit one with every value's frequency to check it"
        )
    return PASSED


def _possible_results(count: Count, comparison: str, bound: Any) -> set[bool]:
    """Return which of True and False a comparison such as `mustBe` can give for a number in a range.

    `count` is the range, and `bound` is the rule's number or pair of numbers. The result changes only at
    those, so trying them, their middle and the range's ends is enough.
    """
    turning_points = [*bound, sum(bound) / 2] if isinstance(bound, list) else [bound]
    values = [*count, *(point for point in turning_points if count.least < point < count.most)]
    return {_COMPARISONS[comparison](value, bound) for value in values}


def _measure_by_query(query: str, dataset: Dataset) -> list[Count]:
    """Return what the SQL assertions with this statement last returned, or raise if there are none."""
    if not (results := find_query_results(query, dataset)):
        raise _CannotCheck(
            f"emit a SQL assertion with that statement, id or name, and its `{RUN_EVENT}`, to check it"
        )
    return [Count(result, result) for result in results]


def _measure_by_profile(
    metric: str, arguments: dict[str, Any], unit: str, dataset: Dataset, column: str | None
) -> list[Count]:
    """Compute an ODCS metric, such as `nullValues`, from the newest `datasetProfile`, as ranges of counts.

    `duplicateValues` is zero for a primary key, unless a profile shows repeats. Raise `_CannotCheck` if no
    profile has what the metric needs.
    """
    percent = metric != "rowCount" and unit in ("percent", "%")
    if not percent and unit not in ("rows", "row", "records", "count"):
        raise _CannotCheck(f"a profile does not count in `{unit}`; {_EMIT_AN_ASSERTION}")
    if metric == "duplicateValues":
        names = [column] if column else _argument_as_list(arguments, "properties")
        is_key = arguments.keys() <= {"properties"} and dataset.is_unique(map(str, names))
        if not column and len(names) == 1 and len(arguments) == 1:
            column, arguments = str(names[0]), {}
        # Many warehouses do not enforce a key, so a profile that shows repeats overrules it.
        if is_key and not any(
            count.least for count in read_newest_profile(dataset, column, ColumnProfile.count_duplicates)
        ):
            return [Count(0, 0)]
    if (metric == "rowCount") == bool(column):  # only `rowCount` is of a table; the others need a column
        raise _CannotCheck(_EMIT_AN_ASSERTION)
    needs, count = _choose_counter(metric, arguments)
    counts = read_newest_profile(dataset, column, _in_percent(count) if percent else count)
    if not counts:
        raise _CannotCheck(f"emit a `{PROFILE}` of the whole table with {needs} to check it")
    return counts


def _choose_counter(metric: str, arguments: dict[str, Any]) -> tuple[str, _CountRows]:
    """Return the function that computes a quality metric from a column's profile, and what it needs.

    The result is the names of the needed `datasetProfile` fields, as text for a message, and then the
    function. Raise `_CannotCheck` for a metric or arguments that no profile can answer.
    """
    frequencies = "`rowCount`, `nullCount` and `distinctValueFrequencies`"
    if metric == "rowCount" and not arguments:
        return "`rowCount`", lambda column: Count.exactly(column.rows)
    if metric == "nullValues" and not arguments:
        return "`nullCount`", lambda column: Count.exactly(column.nulls)
    if metric == "duplicateValues" and not arguments:
        return "`rowCount`, `nullCount` and `uniqueCount`", ColumnProfile.count_duplicates
    if metric == "missingValues" and arguments.keys() <= {"missingValues"}:
        missing = _argument_as_list(arguments, "missingValues") if arguments else [None, ""]
        return frequencies, lambda column: _count_missing(column, missing)
    if metric == "invalidValues" and arguments.keys() == {"validValues"}:
        is_valid = _build_membership_test(_argument_as_list(arguments, "validValues"))
        return frequencies, lambda column: column.count_matching(lambda value: not is_valid(value))
    if metric == "invalidValues" and arguments.keys() == {"pattern"}:
        fits = build_pattern_test(arguments["pattern"])
        if fits:
            return frequencies, lambda column: column.count_matching(lambda value: not fits(value))
    raise _CannotCheck(f"no profile counts by its `arguments`; {_EMIT_AN_ASSERTION}")


def _count_missing(column: ColumnProfile, missing: Sequence[Any]) -> Count | None:
    """Return the least and the most rows whose value can be in `missing`, where None stands for null."""
    nulls = column.nulls if None in missing else 0
    if nulls is None or all(value is None for value in missing):
        return Count.exactly(nulls)
    unknown = Count(0, inf if column.non_nulls is None else column.non_nulls)
    others = column.count_matching(_build_membership_test(missing)) or unknown
    return Count(nulls + others.least, nulls + others.most)


def _in_percent(count: _CountRows) -> _CountRows:
    """Wrap a function that counts rows, so that it gives a percentage of the table's rows."""

    def count_in_percent(column: ColumnProfile) -> Count | None:
        found = count(column)
        if found is None or not column.rows:
            return None
        return Count(100 * found.least / column.rows, 100 * found.most / column.rows)

    return count_in_percent


def _argument_as_list(arguments: dict[str, Any], key: str) -> list[Any]:
    """Return one of a rule's arguments as a list, even if it is a single value or is missing."""
    value = arguments.get(key, [])
    return value if isinstance(value, list) else [value]


def _build_membership_test(values: Sequence[Any]) -> Callable[[str], bool]:
    """Return a function that says whether a string from a `datasetProfile` is one of these values.

    A profile holds every value as text, so 1 may be `1.0` there, and true may be `True` or `true`.
    """
    spellings = {str(value) for value in values if value is not None}
    spellings |= {f"{value}.0" for value in values if type(value) is int}
    spellings |= {str(value).lower() for value in values if type(value) is bool}
    return spellings.__contains__


def build_pattern_test(pattern: object) -> Callable[[str], bool] | None:
    """Build a function that tests a value against a regular expression, or None if that is invalid."""
    try:
        compiled = re.compile(str(pattern))
    except (re.error, OverflowError, RecursionError):
        return None
    return lambda value: compiled.search(value) is not None
