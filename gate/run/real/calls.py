"""Reads from an exchange with the real server what can be told without the model.

That is whether the request may write, whether the server acknowledged it, and which URNs it names.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote

from gate.model.schema import urns
from gate.model.standin import routes
from gate.model.standin.wire import Request
from gate.run.real.exchanges import Exchange
from gate.text import shorten
from gate.values import value_or_none

# "unclear": the server answered with success, but the answer does not show that it wrote anything.
Outcome = Literal["acknowledged", "refused", "unanswered", "unclear"]

_MAX_TOKENS = 100_000
_MAX_URN_DEPTH = 8
_MUTATION_KEYWORD = re.compile(rb"\bmutation\b")
_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')
_GRAPHQL_ERRORS = re.compile(rb'"errors"\s*:\s*\[\s*\{')
_RESTLI_LIST = re.compile(r"List\((.*)\)")


@dataclass(frozen=True)
class GraphQLOperation:
    """What the text of a GraphQL request says, without its schema."""

    is_mutation: bool
    fields: tuple[str, ...] = ()  # the top-level fields, such as `addTag`; none if they cannot be told
    literals: tuple[str, ...] = ()  # the strings that stand in the text itself


def is_graphql(request: Request) -> bool:
    """Return whether a request goes to DataHub's GraphQL API."""
    return request.method == "POST" and request.path.rstrip("/").endswith("/api/graphql")


def may_write(request: Request) -> bool:
    """Return whether a request could change metadata. An unknown one could, but a GraphQL query cannot."""
    return read_operation(request).is_mutation if is_graphql(request) else routes.may_write(request)


def describe(request: Request) -> str:
    """Name a request for a message, without any URN or argument, since those may be secret."""
    if is_graphql(request):
        fields = ", ".join(f"`{name}`" for name in dict.fromkeys(read_operation(request).fields))
        return shorten(f"the GraphQL mutation {fields}" if fields else "a GraphQL mutation", 200)
    if not request.method:
        return "a request"
    return shorten(re.sub(r"(?i)urn(:|%3A)[^/?]*", "{urn}", routes.describe(request)), 200)


def read_operation(request: Request) -> GraphQLOperation:
    """Return the operation of a GraphQL request. One that cannot be parsed is a mutation if it says so."""
    body = decode_json(request.body)
    text = value_or_none(body, "query")
    name = value_or_none(body, "operationName")
    operation = None
    if isinstance(text, str) and isinstance(name, str | None):
        operation = _parse_operation(text, name or None)
    may_be_mutation = bool(_MUTATION_KEYWORD.search(request.body)) or "content-encoding" in request.headers
    return operation or GraphQLOperation(is_mutation=may_be_mutation)


@lru_cache(8)
def _parse_operation(text: str, name: str | None) -> GraphQLOperation | None:
    """Parse a GraphQL document, and return its operation of that name, or None if it has none."""
    import graphql  # It takes long to import, and most pushes have no use for it.

    literals: list[str] = []

    class LiteralCollector(graphql.Visitor):
        def enter_string_value(self, node: graphql.StringValueNode, *_: object) -> None:
            literals.append(node.value)

    try:
        document = graphql.parse(text, max_tokens=_MAX_TOKENS)
    except (graphql.GraphQLError, RecursionError):
        return None
    operation = graphql.get_operation_ast(document, name)
    if not operation:
        return None
    graphql.visit(document, LiteralCollector())
    selections = operation.selection_set.selections
    fields = tuple(node.name.value for node in selections if isinstance(node, graphql.FieldNode))
    is_mutation = operation.operation is graphql.OperationType.MUTATION
    has_fragment = len(fields) < len(selections)
    return GraphQLOperation(is_mutation, () if has_fragment else fields, tuple(literals))


def read_outcome(exchange: Exchange) -> Outcome:
    """Return what became of a write. GraphQL refuses one with HTTP 200 and `errors`."""
    if exchange.status is None:
        return "refused" if exchange.refusal else "unanswered"
    if not 200 <= exchange.status < 300:
        return "refused"
    if not is_graphql(exchange.request):
        return "acknowledged"
    answer = decode_json(exchange.answer)
    if answer is None:  # Only the beginning of a long answer is kept.
        return "refused" if _GRAPHQL_ERRORS.search(exchange.answer) else "unclear"
    if value_or_none(answer, "errors"):
        return "refused"
    results = value_or_none(answer, "data")
    return "acknowledged" if isinstance(results, dict) and results and all(results.values()) else "unclear"


def read_reason(exchange: Exchange) -> str | None:
    """Return the server's own message about a request that it refused, if its answer has one."""
    answer = decode_json(exchange.answer)
    errors = value_or_none(answer, "errors")
    if isinstance(errors, list) and errors:
        answer = errors[0]
    reason = value_or_none(answer, "message") or value_or_none(answer, "error")
    return reason if isinstance(reason, str) else None


def list_request_texts(request: Request) -> list[str]:
    """Return every text in a request: the segments of its path, its parameters and its body's strings."""
    texts = [unquote(segment) for segment in request.path.split("/")]
    for parameter in request.query.split("&"):
        if listed := _RESTLI_LIST.fullmatch(parameter.partition("=")[2]):
            texts += map(unquote, listed[1].split(","))
    texts += [value for _, value in parse_qsl(request.query)]
    texts += list_json_strings(request.body)
    if is_graphql(request):
        texts += read_operation(request).literals
    return texts


def list_json_strings(data: bytes) -> Iterator[str]:
    """Yield the strings of a JSON document, keys included. The document may be cut off."""
    for literal in _JSON_STRING.findall(data):
        with suppress(ValueError):
            yield json.loads(literal)


def pick_urns(texts: Iterable[str]) -> set[str]:
    """Return the texts that are URNs, and the URNs inside those, such as a column's dataset."""
    found: set[str] = set()
    level = set(texts)
    for _ in range(_MAX_URN_DEPTH):
        level = {text for text in level if text.startswith("urn:li:")} - found
        found |= level
        level = {part for urn in level for part in split_urn(urn)}
    return found


def split_urn(urn: str) -> list[str]:
    """Return the parts of a URN's key, or none if it does not parse."""
    try:
        return urns.parts(urn)
    except ValueError:
        return []


def decode_json(data: bytes) -> Any:
    """Return a JSON document's value, or None if the bytes are not one."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None
