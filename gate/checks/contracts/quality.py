"""Quality rules, measured by profiles and assertions."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from math import inf
from typing import Any

from gate.checks.contracts.assertions import RESULTS, or_asserted, query_results
from gate.checks.contracts.catalog import Dataset
from gate.checks.contracts.documents import Section
from gate.checks.contracts.outcomes import MET, Rule, RuleOutcome, broken, unmeasured
from gate.checks.contracts.profiles import Count, Profiled, newest
from gate.text import compact

PROFILE = "datasetProfile"
_BY_ASSERTION = f"an assertion of that id or name would, with its `{RESULTS}`"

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

Counter = Callable[[Profiled], Count | None]


class _Unmeasurable(Exception):
    """Its text says what would measure the rule."""


def quality_rules(element: Section, dataset: Dataset, column: str | None = None) -> Iterator[Rule]:
    for rule in element.get("quality", ()):
        kind = rule.get("type", "library" if "metric" in rule else "text")
        kind = rule["metric"] if kind == "library" else kind
        comparison = next((name for name in _COMPARISONS if name in rule), None)
        label = rule.get("id") or rule.get("name") or ".".join(filter(None, (kind, comparison)))
        what = f"the quality rule `{label}`" + (f" of `{column}`" if column else "")
        try:
            outcome = _compared(rule, kind, comparison, what, dataset, column)
        except _Unmeasurable as reason:
            outcome = unmeasured(what, str(reason))
        outcome = or_asserted(outcome, [rule.get("id"), rule.get("name")], what, dataset, column)
        yield Rule("/".join(filter(None, ("quality", column, label))), rule, rule.line, outcome)


def _compared(
    rule: Section, kind: str, comparison: str | None, what: str, dataset: Dataset, column: str | None
) -> RuleOutcome:
    if comparison is None or kind in ("text", "custom"):
        raise _Unmeasurable(_BY_ASSERTION)
    bound, unit = rule[comparison], rule.get("unit", "rows").lower()
    if type(bound) not in (int, float) and not comparison.endswith("Between"):
        raise _Unmeasurable(f"{compact(bound)} is not a number; {_BY_ASSERTION}")
    if kind == "sql":
        aspect, counts = RESULTS, _queried(rule["query"], dataset)
    else:
        aspect, counts = PROFILE, _profiled(kind, rule.get("arguments") or {}, unit, dataset, column)
    verdicts = {count: _verdicts(count, comparison, bound) for count in sorted(counts)}
    for count, possible in verdicts.items():
        if possible == {False}:
            expected = f"{comparison} {compact(bound)}"
            expected += ", both ends excluded" if comparison == "mustBeBetween" else ""
            at_least = "at least " if count.least < count.most else ""
            return broken(f"{what} does not hold", aspect, expected, f"{at_least}{count.least:,} {unit}")
    if any(False in possible for possible in verdicts.values()):
        raise _Unmeasurable(f"the `{PROFILE}` only bounds the count; one with every value's frequency would")
    return MET


def _verdicts(count: Count, comparison: str, bound: Any) -> set[bool]:
    """What the comparison gives over the whole range: it can change only at its own bounds."""
    turns = [*bound, sum(bound) / 2] if isinstance(bound, list) else [bound]
    values = [*count, *(turn for turn in turns if count.least < turn < count.most)]
    return {_COMPARISONS[comparison](value, bound) for value in values}


def _queried(query: str, dataset: Dataset) -> list[Count]:
    if not (results := query_results(query, dataset)):
        raise _Unmeasurable(f"a SQL assertion with that statement, id or name would, with its `{RESULTS}`")
    return [Count(result, result) for result in results]


def _profiled(
    metric: str, arguments: dict[str, Any], unit: str, dataset: Dataset, column: str | None
) -> list[Count]:
    percent = metric != "rowCount" and unit in ("percent", "%")
    if not percent and unit not in ("rows", "row", "records", "count"):
        raise _Unmeasurable(f"a profile does not count in `{unit}`; {_BY_ASSERTION}")
    if metric == "duplicateValues":
        names = [column] if column else _listed(arguments, "properties")
        is_key = arguments.keys() <= {"properties"} and dataset.is_unique(map(str, names))
        if not column and len(names) == 1 and len(arguments) == 1:
            column, arguments = str(names[0]), {}
        # Many warehouses do not enforce a key, so a profile that shows repeats has the last word.
        if is_key and not any(count.least for count in newest(dataset, column, Profiled.duplicates)):
            return [Count(0, 0)]
    if (metric == "rowCount") == bool(column):
        raise _Unmeasurable(_BY_ASSERTION)
    needs, count = _counter(metric, arguments)
    if not (counts := newest(dataset, column, _in_percent(count) if percent else count)):
        raise _Unmeasurable(f"a `{PROFILE}` of the whole table with {needs} would")
    return counts


def _counter(metric: str, arguments: dict[str, Any]) -> tuple[str, Counter]:
    """The fields of a profile that the metric needs, and how it is counted from them."""
    frequencies = "`rowCount`, `nullCount` and `distinctValueFrequencies`"
    if metric == "rowCount" and not arguments:
        return "`rowCount`", lambda column: Count.of(column.rows)
    if metric == "nullValues" and not arguments:
        return "`nullCount`", lambda column: Count.of(column.nulls)
    if metric == "duplicateValues" and not arguments:
        return "`rowCount`, `nullCount` and `uniqueCount`", Profiled.duplicates
    if metric == "missingValues" and arguments.keys() <= {"missingValues"}:
        missing = _listed(arguments, "missingValues") if arguments else [None, ""]
        return frequencies, lambda column: _missing(column, missing)
    if metric == "invalidValues" and arguments.keys() == {"validValues"}:
        is_valid = _is_among(_listed(arguments, "validValues"))
        return frequencies, lambda column: column.matching(lambda value: not is_valid(value))
    if (
        metric == "invalidValues"
        and arguments.keys() == {"pattern"}
        and (fits := fitting(arguments["pattern"]))
    ):
        return frequencies, lambda column: column.matching(lambda value: not fits(value))
    raise _Unmeasurable(f"no profile counts by its `arguments`; {_BY_ASSERTION}")


def _missing(column: Profiled, missing: Sequence[Any]) -> Count | None:
    nulls = column.nulls if None in missing else 0
    if nulls is None or all(value is None for value in missing):
        return Count.of(nulls)
    others = column.matching(_is_among(missing)) or Count(
        0, column.filled if column.filled is not None else inf
    )
    return Count(nulls + others.least, nulls + others.most)


def _in_percent(count: Counter) -> Counter:
    def read(column: Profiled) -> Count | None:
        if (found := count(column)) is None or not column.rows:
            return None
        return Count(100 * found.least / column.rows, 100 * found.most / column.rows)

    return read


def _listed(arguments: dict[str, Any], key: str) -> list[Any]:
    value = arguments.get(key, [])
    return value if isinstance(value, list) else [value]


def _is_among(values: Sequence[Any]) -> Callable[[str], bool]:
    """A profile holds every value as text, so 1 may be `1.0` there, and true `True`."""
    spellings = {str(value) for value in values if value is not None}
    spellings |= {f"{value}.0" for value in values if type(value) is int}
    spellings |= {str(value).lower() for value in values if type(value) is bool}
    return spellings.__contains__


def fitting(pattern: object) -> Callable[[str], bool] | None:
    """None for a pattern that Python cannot read."""
    try:
        compiled = re.compile(str(pattern))
    except (re.error, OverflowError, RecursionError):
        return None
    return lambda value: compiled.search(value) is not None
