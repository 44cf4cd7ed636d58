"""Compiles the two ways to narrow a search, its filter and its query text, into predicates.

A filter is a list of alternatives, each a list of criteria on indexed fields. Of the query text, only the
part that has one right answer is modelled: `*`, and `field:"value"` with AND, OR and `-`.

A "reader" is a function that returns one field's indexed values for an entity or a point.
"""

import re
from collections.abc import Callable, Iterable

from msgspec import field, structs

from gate.model.server.search import (
    FieldReader,
    Predicate,
    T,
    as_text,
    compile_criterion,
    strip_keyword_suffix,
)
from gate.model.standin.arguments import Arguments
from gate.model.standin.wire import NotModelled

_VALUE = r'"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<bare>(?:[^\s\\()\[\]{}"~^*?/]|\\.)*)(?P<wildcard>\*?)'
_TOKEN = re.compile(rf"\s*(?:(?P<operator>[()-]|(?:AND|OR|NOT)\b)|(?P<field>[\w.]+):(?:{_VALUE})(?=[\s)]|$))")
_ESCAPE = re.compile(r"\\(.)")
_MAX_TOKENS = 4096
_MAX_DEPTH = 50


class Criterion(Arguments):
    """One condition on one indexed field."""

    field: str
    values: list[str] | None = None
    value: str | None = None  # what older clients send
    condition: str | None = None
    negated: bool | None = False


class Conjunction(Arguments):
    """One alternative of a filter. It matches if all of its criteria do."""

    criteria: list[Criterion] = field(name="and", default_factory=list)


class Filter(Arguments):
    """A filter as Rest.li takes it. It matches if any of its alternatives does."""

    alternatives: list[Conjunction] = field(name="or", default_factory=list)


def compile_filter(
    alternatives: Iterable[Conjunction] | None, build_reader: Callable[[str], FieldReader[T]]
) -> Predicate[T]:
    """Turn a search filter, which is an OR of ANDs of criteria, into a predicate.

    `build_reader` takes a field's name, and returns a function that reads that field's values. An empty
    filter matches everything. An unsupported criterion raises NotModelled at once, even if there is nothing
    to search yet.
    """
    clauses = [
        [_compile_criterion(criterion, build_reader) for criterion in alternative.criteria]
        for alternative in alternatives or ()
    ]
    return lambda subject: not clauses or any(all(test(subject) for test in clause) for clause in clauses)


def _compile_criterion(criterion: Criterion, build_reader: Callable[[str], FieldReader[T]]) -> Predicate[T]:
    """Return a predicate for one criterion."""
    if criterion.condition == "IN":  # The schema has this condition, but GMS builds no query for it.
        raise NotModelled("the filter condition `IN`; `EQUAL` takes several values")
    return compile_criterion(structs.asdict(criterion), build_reader, NotModelled)


def any_of(*criteria: Criterion) -> list[Conjunction]:
    """Build a filter that matches if any of these criteria does."""
    return [Conjunction([criterion]) for criterion in criteria]


def list_criteria(alternatives: Iterable[Conjunction] | None) -> list[Criterion]:
    """Return the criteria of all of a filter's alternatives."""
    return [criterion for alternative in alternatives or () for criterion in alternative.criteria]


def list_filtered_fields(alternatives: Iterable[Conjunction] | None) -> set[str]:
    """Return the names of the fields that a filter tests."""
    return {strip_keyword_suffix(criterion.field) for criterion in list_criteria(alternatives)}


def compile_query_text(text: str, build_reader: Callable[[str], FieldReader[str]]) -> Predicate[str]:
    """Turn a search query such as `*` or `a:"x" AND -b:y` into a predicate on URNs.

    Raise NotModelled for a free-text search.
    """
    if text.strip() in ("", "*"):
        return lambda urn: True
    return _QueryParser(text, build_reader).parse()


class _QueryParser:
    """Parses the modelled part of Lucene's query syntax by recursive descent."""

    def __init__(self, text: str, build_reader: Callable[[str], FieldReader[str]]) -> None:
        self._build_reader = build_reader
        self._refusal = NotModelled(f"the search text `{text}`, whose matches the index's analysers decide")
        self._tokens: list[re.Match[str]] = []  # in reverse order, so that the next one is the last
        text = text.removeprefix("/q ").rstrip()
        position = 0
        while position < len(text):
            token = _TOKEN.match(text, position)
            if not token or len(self._tokens) == _MAX_TOKENS:
                raise self._refusal
            self._tokens.append(token)
            position = token.end()
        self._tokens.reverse()

    def parse(self) -> Predicate[str]:
        """Return a predicate for the whole text."""
        test = self._parse_group(0)
        if self._tokens:
            raise self._refusal
        return test

    def _accept(self, *operators: str) -> bool:
        """Consume the next token if it is one of these operators, and return whether it was."""
        if self._tokens and self._tokens[-1]["operator"] in operators:
            self._tokens.pop()
            return True
        return False

    def _parse_group(self, depth: int) -> Predicate[str]:
        """Parse terms that are all joined by AND, or all by OR. Lucene gives a mix of both no precedence."""
        tests = [self._parse_term(depth)]
        while self._accept("AND"):
            tests.append(self._parse_term(depth))
        if len(tests) > 1:
            return lambda urn: all(test(urn) for test in tests)
        while self._accept("OR"):
            if self._accept("-", "NOT"):  # Lucene would exclude this term from the whole group.
                raise self._refusal
            tests.append(self._parse_term(depth))
        return lambda urn: any(test(urn) for test in tests)

    def _parse_term(self, depth: int) -> Predicate[str]:
        """Parse a negated term, a group in parentheses, or one `field:value`, which ignores letter case."""
        if depth > _MAX_DEPTH:
            raise self._refusal
        if self._accept("-", "NOT"):
            inner = self._parse_term(depth + 1)
            return lambda urn: not inner(urn)
        if self._accept("("):
            group = self._parse_group(depth + 1)
            if not self._accept(")"):
                raise self._refusal
            return group
        if not self._tokens or not self._tokens[-1]["field"]:
            raise self._refusal
        token = self._tokens.pop()
        read = self._build_reader(token["field"])
        wanted = _ESCAPE.sub(r"\1", token["quoted"] or token["bare"] or "").lower()
        matches = str.startswith if token["wildcard"] else str.__eq__
        return lambda urn: any(matches(as_text(value).lower(), wanted) for value in read(urn))
