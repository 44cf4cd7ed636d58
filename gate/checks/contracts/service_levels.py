"""Check a contract's service levels against a dataset's operations, deprecation and assertions."""

import re
from datetime import date, datetime

from gate.checks.contracts.assertions import RUN_EVENT, fall_back_on_assertions
from gate.checks.contracts.catalog import Dataset
from gate.checks.contracts.documents import Section
from gate.checks.contracts.outcomes import PASSED, Rule, RuleOutcome, failed, not_checked
from gate.checks.contracts.team import parse_day

_DAY = 86400
_UNITS = {  # seconds by spelling; a bare `m` is left out, since it could be minutes or months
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
# Each `#` stands for a number.
_ISO_DURATION = re.compile(
    "P(?=.)(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?=.)(?:#H)?(?:#M)?(?:#S)?)?".replace("#", _NUMBER)
)
_ISO_UNITS = ("y", "mo", "w", "d", "h", "min", "s")
_PERIODS = {"hourly": "1 h", "daily": "1 d", "weekly": "1 w", "monthly": "31 d"}
_CLOCK_SKEW = 300  # seconds by which an operation may be dated in the future


def check_service_level(
    level: Section, unmatched_element: str | None, dataset: Dataset, now: datetime
) -> Rule:
    """Check a dataset against one entry of a contract's `slaProperties`; return the rule with its outcome.

    Freshness is checked by the `operation` aspects and end of life by `deprecation`. Whatever those leave
    open is decided by an assertion of the entry's name. `unmatched_element` is the entry's `element` if that
    names no table of the contract, in which case the outcome is "not measured".
    """
    name = level["property"]
    label = level.get("id", name)
    what = f"the service level `{name}`"
    if unmatched_element:
        outcome = not_checked(what, f"`{unmatched_element}` names no schema object")
    elif name.lower() in ("latency", "ly", "freshness", "frequency", "fy"):
        outcome = _check_latency(level, what, dataset, now)
    elif name.lower() in ("endoflife", "el"):
        outcome = _check_end_of_life(level, what, dataset)
    else:
        outcome = not_checked(what, f"emit an assertion named `{label}`, with its `{RUN_EVENT}`, to check it")
    if not unmatched_element:
        outcome = fall_back_on_assertions(outcome, [label], what, dataset)
    return Rule(f"sla/{label}", level, level.line, outcome)


def _check_end_of_life(level: Section, what: str, dataset: Dataset) -> RuleOutcome:
    """Check that `deprecation.decommissionTime` is at most a day before a contract's end-of-life date.

    The outcome is "not measured" if either date is missing.
    """
    promised = parse_day(str(level["value"]))
    stored = dataset.aspect("deprecation").get("decommissionTime")
    if promised is None or not stored:
        return not_checked(
            what,
            "promise a date like 2026-03-01, and emit a `deprecation` with `decommissionTime`, to check it",
        )
    days_early = (promised - date(1970, 1, 1)).days - stored // (1000 * _DAY)
    if days_early <= 1:  # the promise may be in another time zone
        return PASSED
    return failed(f"{what} does not hold", "deprecation", str(promised), f"{days_early:,} days earlier")


def _check_latency(level: Section, what: str, dataset: Dataset, now: datetime) -> RuleOutcome:
    """Check that the dataset's newest `operation` aspect is no older than a contract's service level allows.

    ALTER and DROP do not count, since they change no rows.
    """
    promised = f"{level['value']} {level.get('unit', '')}".strip()
    limit = _parse_duration(_PERIODS.get(promised.lower(), promised))
    if limit is None:
        return not_checked(what, f"`{promised}` is not a time such as `24 h`, `30 min` or `PT4H`")
    updates = [
        operation["lastUpdatedTimestamp"]
        for operation in dataset.points("operation")
        if operation.get("operationType") not in ("ALTER", "DROP")
    ]
    if not updates:
        return not_checked(what, "emit an `operation` aspect, other than ALTER or DROP, to check it")
    age = now.timestamp() - max(updates) / 1000
    if age < -_CLOCK_SKEW:
        return not_checked(what, "the newest `operation` is dated in the future")
    if age <= limit:
        return PASSED
    unit = next((unit for unit in ("days", "hours", "minutes") if age >= 2 * _SECONDS[unit]), "seconds")
    observed = f"updated {age / _SECONDS[unit]:,.1f} {unit} ago"
    return failed(f"{what} does not hold", "operation", f"at most {promised}", observed)


def _parse_duration(text: str) -> float | None:
    """Return the seconds in a duration such as `24 h` or `PT4H`, or None if it is not one."""
    if iso := _ISO_DURATION.fullmatch(text.upper()):
        amounts = zip(iso.groups(), _ISO_UNITS, strict=True)
        return sum(float(amount or 0) * _SECONDS[unit] for amount, unit in amounts)
    plain = re.fullmatch(rf"{_NUMBER}\s*(\w+)", text.lower())
    return float(plain[1]) * _SECONDS[plain[2]] if plain and plain[2] in _SECONDS else None
