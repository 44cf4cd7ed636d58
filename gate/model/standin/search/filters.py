"""DataHub's filters: alternatives, each a list of criteria on indexed fields."""

from collections.abc import Callable, Iterable

from msgspec import field, structs

from gate.model.server.search.criteria import Reader, T, Test, compile_criterion, field_of
from gate.model.standin.arguments import Arguments
from gate.model.standin.errors import NotModelled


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


def compile_filter(alternatives: Iterable[Conjunction] | None, reader: Callable[[str], Reader[T]]) -> Test[T]:
    """Refuses what it does not model at once, even if there is nothing to test yet."""
    tests = [[_compile(each, reader) for each in clause.criteria] for clause in alternatives or ()]
    return lambda subject: not tests or any(all(test(subject) for test in clause) for clause in tests)


def _compile(criterion: Criterion, reader: Callable[[str], Reader[T]]) -> Test[T]:
    if criterion.condition == "IN":  # the schema has it, and GMS builds no query for it
        raise NotModelled("the filter condition `IN`; `EQUAL` takes several values")
    return compile_criterion(structs.asdict(criterion), reader, NotModelled)


def any_of(*criteria: Criterion) -> list[Conjunction]:
    return [Conjunction([criterion]) for criterion in criteria]


def criteria_of(alternatives: Iterable[Conjunction] | None) -> list[Criterion]:
    return [criterion for clause in alternatives or () for criterion in clause.criteria]


def field_names(alternatives: Iterable[Conjunction] | None) -> set[str]:
    return {field_of(each.field) for each in criteria_of(alternatives)}
