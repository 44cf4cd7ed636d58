"""Service levels, measured by operations, deprecations and assertions."""

import re
from datetime import date, datetime

from gate.checks.contracts.assertions import RESULTS, or_asserted
from gate.checks.contracts.catalog import Dataset
from gate.checks.contracts.documents import Section
from gate.checks.contracts.outcomes import MET, Rule, RuleOutcome, broken, unmeasured
from gate.checks.contracts.team import day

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
_PERIODS = {"hourly": "1 h", "daily": "1 d", "weekly": "1 w", "monthly": "31 d"}
_CLOCK_SKEW = 300


def service_level_rule(level: Section, stray_element: str | None, dataset: Dataset, now: datetime) -> Rule:
    name = level["property"]
    what = f"the service level `{name}`"
    if stray_element:
        outcome = unmeasured(what, f"`{stray_element}` names no schema object")
    elif name.lower() in ("latency", "ly", "freshness", "frequency", "fy"):
        outcome = _latency(level, what, dataset, now)
    elif name.lower() in ("endoflife", "el"):
        outcome = _end_of_life(level, what, dataset)
    else:
        outcome = unmeasured(
            what, f"an assertion named `{level.get('id', name)}` would, with its `{RESULTS}`"
        )
    if not stray_element:
        outcome = or_asserted(outcome, [level.get("id", name)], what, dataset)
    return Rule(f"sla/{level.get('id', name)}", level, level.line, outcome)


def _end_of_life(level: Section, what: str, dataset: Dataset) -> RuleOutcome:
    promised, stored = day(str(level["value"])), dataset.aspect("deprecation").get("decommissionTime")
    if promised is None or not stored:
        return unmeasured(
            what, "a `deprecation` with `decommissionTime` would, against a date like 2026-03-01"
        )
    days_early = (promised - date(1970, 1, 1)).days - stored // (1000 * _DAY)
    if days_early <= 1:  # the promise may be in another time zone
        return MET
    return broken(f"{what} does not hold", "deprecation", str(promised), f"{days_early:,} days earlier")


def _latency(level: Section, what: str, dataset: Dataset, now: datetime) -> RuleOutcome:
    promised = f"{level['value']} {level.get('unit', '')}".strip()
    if (limit := _seconds(_PERIODS.get(promised.lower(), promised))) is None:
        return unmeasured(what, f"`{promised}` is not a time such as `24 h`, `30 min` or `PT4H`")
    updates = [
        operation["lastUpdatedTimestamp"]
        for operation in dataset.points("operation")
        if operation.get("operationType") not in ("ALTER", "DROP")
    ]
    if not updates:
        return unmeasured(what, "an `operation` that changed its rows would")
    age = now.timestamp() - max(updates) / 1000
    if age < -_CLOCK_SKEW:
        return unmeasured(what, "the newest `operation` is dated in the future")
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
