"""Quality rules, measured by profiles, and service levels, measured by operations."""

import operator
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from gate._contracts.catalog import Aspect, Dataset
from gate._contracts.documents import Section
from gate._contracts.outcomes import MET, Outcome, Rule, broken, unmeasured
from gate._text import compact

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

_DAY = 86400
_UNITS = {  # a bare `m` could be minutes or months
    "ms millisecond": 0.001,
    "s sec second": 1,
    "min minute": 60,
    "h hr hour": 3600,
    "d day": _DAY,
    "w wk week": 7 * _DAY,
    "mo month": 30 * _DAY,
    "y yr year": 365 * _DAY,
}
_SECONDS = {
    spelling: seconds
    for names, seconds in _UNITS.items()
    for name in names.split()
    for spelling in (name, f"{name}s")
}
_NUMBER = r"(\d{1,15}(?:\.\d+)?)"
_ISO_DURATION = re.compile(
    "P(?=.)(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?=.)(?:#H)?(?:#M)?(?:#S)?)?".replace("#", _NUMBER)
)
_ISO_UNITS = ("y", "mo", "w", "d", "h", "min", "s")
_CLOCK_SKEW = 300


def quality_rules(element: Section, dataset: Dataset, column: str | None = None) -> Iterator[Rule]:
    for rule in element.get("quality", ()):
        kind = rule.get("type", "library" if "metric" in rule else "text")
        kind = rule["metric"] if kind == "library" else kind
        comparison = next((name for name in _COMPARISONS if name in rule), None)
        label = rule.get("id") or rule.get("name") or ".".join(filter(None, (kind, comparison)))
        what = f"the quality rule `{label}`" + (f" of `{column}`" if column else "")
        if comparison and kind == ("nullValues" if column else "rowCount"):
            outcome = _counted(rule, comparison, what, dataset, column)
        else:
            outcome = unmeasured(what)
        yield Rule("/".join(filter(None, ("quality", column, label))), rule, rule.line, outcome)


def _counted(rule: Section, comparison: str, what: str, dataset: Dataset, column: str | None) -> Outcome:
    bound, unit = rule[comparison], rule.get("unit", "rows").lower()
    if type(bound) not in (int, float) and not comparison.endswith("Between"):
        return unmeasured(what, f"{compact(bound)} is not a number")
    percent = column is not None and unit in ("percent", "%")
    if rule.get("arguments") or not (percent or unit in ("rows", "row", "records", "count")):
        return unmeasured(what, "a profile counts rows, with no other unit and no arguments")
    name = column and (found.name if (found := dataset.column(column)) else column)
    readings = [
        (profile["timestampMillis"], value)
        for profile, nulls in dataset.profiles
        if (value := _nulls(nulls.get(name), profile, percent) if name else profile.get("rowCount"))
        is not None
    ]
    if not readings:
        return unmeasured(what, f"no profile of the whole table has a {'null' if column else 'row'} count")
    newest = max(time for time, _ in readings)
    for value in sorted(value for time, value in readings if time == newest):
        if not _COMPARISONS[comparison](value, bound):
            expected = f"{comparison} {compact(bound)}"
            expected += ", both ends excluded" if comparison == "mustBeBetween" else ""
            return broken(f"{what} does not hold", "datasetProfile", expected, f"{value:,} {unit}")
    return MET


def _nulls(count: int | None, profile: Aspect, percent: bool) -> float | None:
    if count is None or not percent:
        return count
    return 100 * count / profile["rowCount"] if profile.get("rowCount") else None


def service_level_rule(level: Section, stray_element: str | None, dataset: Dataset, now: datetime) -> Rule:
    name = level["property"]
    what = f"the service level `{name}`"
    if stray_element:
        outcome = unmeasured(what, f"`{stray_element}` names no schema object")
    elif name.lower() in ("latency", "ly", "freshness"):
        outcome = _latency(level, what, dataset, now)
    else:
        outcome = unmeasured(what)
    return Rule(f"sla/{level.get('id', name)}", level, level.line, outcome)


def _latency(level: Section, what: str, dataset: Dataset, now: datetime) -> Outcome:
    promised = f"{level['value']} {level.get('unit', '')}".strip()
    if (limit := _seconds(promised)) is None:
        return unmeasured(what, f"`{promised}` is not a time such as `24 h`, `30 min` or `PT4H`")
    updates = [
        operation["lastUpdatedTimestamp"]
        for operation in dataset.points("operation")
        if operation.get("operationType") not in ("ALTER", "DROP")
    ]
    if not updates:
        return unmeasured(what, "the dataset has no operation that changed its rows")
    age = now.timestamp() - max(updates) / 1000
    if age < -_CLOCK_SKEW:
        return unmeasured(what, "the newest operation is dated in the future")
    if age <= limit:
        return MET
    unit = next((unit for unit in ("days", "hours", "minutes") if age >= 2 * _SECONDS[unit]), "seconds")
    observed = f"updated {age / _SECONDS[unit]:,.1f} {unit} ago"
    return broken(f"{what} does not hold", "operation", f"at most {promised}", observed)


def _seconds(text: str) -> float | None:
    if iso := _ISO_DURATION.fullmatch(text.upper()):
        return sum(float(n or 0) * _SECONDS[unit] for n, unit in zip(iso.groups(), _ISO_UNITS, strict=True))
    plain = re.fullmatch(rf"{_NUMBER}\s*(\w+)", text.lower())
    return float(plain[1]) * _SECONDS[plain[2]] if plain and plain[2] in _SECONDS else None
