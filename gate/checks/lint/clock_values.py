"""Masks the times and run ids in a finding, which differ whenever a producer runs again.

A mask keeps the unit of a time, since a time in another unit is another fault. Stored baselines digest the
result, so a change to what is masked makes their entries stale.
"""

import json
import re
import time
from functools import lru_cache
from typing import Any

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# Under a name that says "time", any number from 1980 to 2200 is one. Elsewhere it must be a recent time.
_ANY_TIME = 315_532_800, 7_258_118_400
_RECENT_TIME = 1_577_836_800, time.time() + 366 * 86_400

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TIME_WORD = re.compile(
    r"\w*(?:time|stamp)s?|dates?|day|ts|dt|at|on|when|now|clock|epoch|millis|run|start|end|since|until|last"
    r"|expir\w+|\w{3,}ed"
)
_QUANTITY_WORD = re.compile(
    r"count|size|bytes|rows?|records|total|sum|amount|length|num|number|id|version|min|max|mean|median|limit"
)
_DURATION_WORD = re.compile(r"duration|elapsed|took")
_RUN_ID_NAME = re.compile(r"(?:run|execution|invocation) (?:id|uuid)$")

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])"
_MONTH_NAME = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_DATE = (
    rf"(?:{_YEAR}[-_/.]?{_MONTH}[-_/.]?{_DAY}|\d\d?[-/.]\d\d?[-/.]{_YEAR}"
    rf"|{_WEEKDAY}(?:\d\d? {_MONTH_NAME} {_YEAR}|{_MONTH_NAME} \d\d?, {_YEAR}))"
)
_COLON = r"(?:[-:_.]|%3A)"
_TIME_OF_DAY = (
    rf"(?P<clock>[0-2]?\d{_COLON}[0-5]\d(?:{_COLON}[0-6]\d)?|[0-2]\d[0-5]\d[0-6]\d)"
    r"(?:[.,]\d{1,9})?(?: ?[AP]M)?(?:Z| ?(?:\+|%2B|-)\d\d(?::|%3A)?\d\d\b)?"
)
_DATE_AND_TIME = re.compile(rf"(?<!\d){_DATE}(?:[T_ -]|, )?{_TIME_OF_DAY}(?!\d)")
_DATE_ALONE = re.compile(rf"(?<!\d){_DATE}(?!\d)")
_C_TIME = re.compile(rf"{_WEEKDAY}{_MONTH_NAME} [ \d]?\d \d\d:\d\d:\d\d(?: [A-Z]{{3,4}})? {_YEAR}")
_DEFAULT_RUN_ID = re.compile(
    rf"{_YEAR}_\d\d_\d\d-\d\d_\d\d_\d\d-[a-z0-9]{{6}}\b"
)  # as DataHub's SDK makes it
_EPOCH = re.compile(r"(?<![0-9a-f])\d{9,19}(?:\.\d+)?(?![0-9a-f])")
# The id of a run is a hash or a UUID of its own for every run. That of any other entity is the entity's name.
_RUN_URN = re.compile(
    r"(urn:li:(?:dataProcessInstance|dataHubExecutionRequest):[^\s,()]{0,200}?)"
    r"[0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"
)
_DIGIT = re.compile(r"\d")


def mask_json(text: str, name: str) -> Any:
    """Return a value that is written as JSON, with masks for what the clock made. `name` is its field's."""
    try:
        return _mask_value(json.loads(text), name)
    except (ValueError, RecursionError):  # words, or a value that was cut short
        return mask_text(text)


def mask_text(text: str, *, is_about_time: bool = False) -> str:
    """Return a URN or any other text with masks for its readings of the clock and for the ids of runs.

    A date without a time of day, or at midnight, is masked only if `is_about_time`. Otherwise it is likely to
    name a partition or a table of that day.
    """
    text = _RUN_URN.sub(r"\1<run>", text)
    if not _DIGIT.search(text):
        return text

    def mask_date_and_time(match: re.Match[str]) -> str:
        is_midnight = not re.search("[1-9]", match["clock"].replace("%3A", ""))
        return match[0] if is_midnight and not is_about_time else "<time>"

    text = _C_TIME.sub("<time>", _DEFAULT_RUN_ID.sub("<run>", text))
    text = _DATE_AND_TIME.sub(mask_date_and_time, text)
    if is_about_time:
        text = _DATE_ALONE.sub("<time>", text)
    span = _ANY_TIME if is_about_time else _RECENT_TIME
    return _EPOCH.sub(lambda match: _mask_number(float(match[0]), span) or match[0], text)


def is_mask(value: Any) -> bool:
    """Return whether a value that `mask_json` returned was a time or a run id, and nothing besides."""
    return isinstance(value, str) and re.fullmatch(r"<(?:time(?: in \w+)?|run|duration)>", value) is not None


def _mask_value(value: Any, name: str) -> Any:
    """Return a JSON value with masks for what the clock made. `name` is that of the nearest field."""
    if isinstance(value, dict):  # It becomes a list of pairs, since two masked keys may be equal.
        return sorted(([mask_text(key), _mask_value(item, key)] for key, item in value.items()), key=repr)
    if isinstance(value, list):
        return {"items": [_mask_value(item, name) for item in value]}
    meaning = _read_name(name)
    if isinstance(value, str):
        if value.startswith("urn:li:"):
            return mask_text(value)
        if meaning == "run":
            return "<run>"
        if meaning == "quantity" and value.isdecimal():
            return value
        return mask_text(value, is_about_time=meaning == "time" or _speaks_of_time(value))
    if isinstance(value, bool) or value is None or meaning == "quantity":
        return value
    if meaning in ("run", "duration"):
        return f"<{meaning}>"
    return _mask_number(value, _ANY_TIME if meaning == "time" else _RECENT_TIME) or value


def _mask_number(number: float, span: tuple[float, float]) -> str | None:
    """Return the mask of a number that is, in some unit, a time within the span of seconds since 1970."""
    earliest, latest = span
    for unit, ticks in _TICKS_PER_SECOND.items():
        if earliest * ticks <= number <= latest * ticks:
            return f"<time in {unit}>"
    return None


@lru_cache(maxsize=1024)
def _read_name(name: str) -> str | None:
    """Return what a field's name says that it holds: "run", "duration", "quantity", "time", or None."""
    words = [word.lower() for word in _WORD.findall(name)]
    if _RUN_ID_NAME.search(" ".join(words)):
        return "run"
    if any(map(_DURATION_WORD.fullmatch, words)):
        return "duration"
    for word in reversed(words):  # The last word decides: `lastRowCount` is no time, and `maxTime` is one.
        if _QUANTITY_WORD.fullmatch(word):
            return "quantity"
        if _TIME_WORD.fullmatch(word):
            return "time"
    return None


def _speaks_of_time(text: str) -> bool:
    """Return whether a text has a phrase like "exported on 2026-01-31"."""
    return re.search(rf"(?:ed|\bon|\bat|\bas of):? {_DATE}", text) is not None
