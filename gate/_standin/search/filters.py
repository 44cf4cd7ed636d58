"""DataHub's filters: alternatives, each a list of criteria on indexed fields."""

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec import field

from gate._standin.arguments import Arguments
from gate._standin.errors import NotModelled

T = TypeVar("T")
Reader = Callable[[T], Sequence[Any]]  # the values that something has in one field
Test = Callable[[T], bool]


class Criterion(Arguments):
    field: str
    values: list[str] | None = None
    value: str | None = None  # what older clients send
    condition: str | None = None
    negated: bool | None = False


class Conjunction(Arguments):
    criteria: list[Criterion] = field(name="and", default_factory=list)


class Filter(Arguments):
    alternatives: list[Conjunction] = field(name="or", default_factory=list)


def as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _ordered(compare: Callable[[Any, Any], bool]) -> Callable[[Any, str], bool]:
    def holds(found: Any, wanted: str) -> bool:
        if type(found) not in (int, float):
            return compare(as_text(found), wanted)
        try:
            return compare(found, int(wanted) if wanted.isdecimal() else float(wanted))
        except ValueError:
            raise NotModelled(f"comparing a number with `{wanted}`") from None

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


def compile_filter(alternatives: Iterable[Conjunction] | None, reader: Callable[[str], Reader[T]]) -> Test[T]:
    """Refuses what it does not model at once, even if there is nothing to test yet."""
    tests = [[_compile(each, reader) for each in clause.criteria] for clause in alternatives or ()]
    return lambda subject: not tests or any(all(test(subject) for test in clause) for clause in tests)


def field_names(alternatives: Iterable[Conjunction] | None) -> set[str]:
    return {_plain(each.field) for clause in alternatives or () for each in clause.criteria}


def _plain(name: str) -> str:
    return name.removesuffix(".keyword")


def _compile(criterion: Criterion, reader: Callable[[str], Reader[T]]) -> Test[T]:
    read, negated = reader(_plain(criterion.field)), bool(criterion.negated)
    condition = criterion.condition or "EQUAL"
    if condition in ("EXISTS", "IS_NULL"):
        return lambda subject: bool(read(subject)) == (condition == "EXISTS") ^ negated
    if condition not in _CONDITIONS:
        raise NotModelled(f"the filter condition `{condition}`")
    holds, wanted = _CONDITIONS[condition], criterion.values or ([criterion.value] if criterion.value else [])
    if not wanted:
        raise NotModelled(f"a filter on `{criterion.field}` without a value")
    return lambda subject: any(holds(found, one) for found in read(subject) for one in wanted) != negated
