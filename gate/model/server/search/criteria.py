"""One criterion of a filter, as a test of anything that has indexed fields."""

import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Reader = Callable[[T], Sequence[Any]]  # the values that something has in one field
Test = Callable[[T], bool]
Unknown = Callable[[str], Exception]  # makes the error for something that is not modelled


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, str], bool]:
    def holds(found: Any, wanted: str) -> bool:
        if type(found) not in (int, float):
            return compare(as_text(found), wanted)
        return compare(found, int(wanted) if wanted.isdecimal() else float(wanted))

    return holds


def _folded(compare: Callable[[str, str], bool]) -> Callable[[Any, str], bool]:
    return lambda found, wanted: compare(as_text(found).lower(), wanted.lower())


_CONDITIONS = {
    "EQUAL": _ordered(operator.eq),
    "IN": _ordered(operator.eq),
    "GREATER_THAN": _ordered(operator.gt),
    "GREATER_THAN_OR_EQUAL_TO": _ordered(operator.ge),
    "LESS_THAN": _ordered(operator.lt),
    "LESS_THAN_OR_EQUAL_TO": _ordered(operator.le),
    "IEQUAL": _folded(operator.eq),
    "CONTAIN": _folded(operator.contains),
    "START_WITH": _folded(str.startswith),
    "END_WITH": _folded(str.endswith),
}


def field_of(name: str) -> str:
    return name.removesuffix(".keyword")


def compile_criterion(
    criterion: Mapping[str, Any], reader: Callable[[str], Reader[T]], unknown: Unknown
) -> Test[T]:
    read, negated = reader(field_of(criterion["field"])), bool(criterion.get("negated"))
    condition = criterion.get("condition") or "EQUAL"
    if condition in ("EXISTS", "IS_NULL"):
        must_exist = (condition == "EXISTS") != negated
        return lambda subject: bool(read(subject)) == must_exist
    if condition not in _CONDITIONS:
        raise unknown(f"the filter condition `{condition}`")
    wanted = criterion.get("values") or ([criterion["value"]] if criterion.get("value") else [])
    if not wanted:
        raise unknown(f"a filter on `{criterion['field']}` without a value")

    def holds(found: Any, one: str) -> bool:
        try:
            return _CONDITIONS[condition](found, one)
        except ValueError:
            raise unknown(f"comparing a number with `{one}`") from None

    texts = {one for one in wanted if isinstance(one, str)}

    def matches(found: Any) -> bool:
        if condition in ("EQUAL", "IN") and isinstance(found, str):  # the list may name thousands of URNs
            return found in texts
        return any(holds(found, one) for one in wanted)

    return lambda subject: any(map(matches, read(subject))) != negated
