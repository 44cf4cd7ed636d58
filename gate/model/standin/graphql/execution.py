"""Runs a GraphQL request against the part of DataHub's schema that is modelled."""

import re
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLSchema,
    OperationType,
    build_schema,
    execute_sync,
    get_operation_ast,
    parse,
    validate,
)
from msgspec import Struct

from gate.model.server.store import Value
from gate.model.standin.arguments import body
from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.graphql import mutations, queries
from gate.model.standin.graphql.entity_types import NAMES
from gate.model.standin.service import Service
from gate.model.standin.wire import Request

_MAX_TOKENS = 20_000
_MUTATION = re.compile(r"\bmutation\b")  # for a document that does not parse
_ROOT = queries.RESOLVERS | mutations.RESOLVERS


class _Operation(Struct, rename="camel"):
    query: str
    variables: Value | None = None
    operation_name: str | None = None


def answer(service: Service, request: Request) -> Value:
    try:
        return _answer(service, body(request, _Operation))
    except HttpError as error:
        error.writes = _may_mutate(request)
        raise


def _answer(service: Service, asked: _Operation) -> Value:
    try:
        document, errors = _document(asked.query)
    except GraphQLError as error:
        if _MUTATION.search(asked.query):
            mutations.note_refusal(service, error.message)
        return {"errors": [error.formatted]}
    except RecursionError:
        raise HttpError(400, "the query nests too deep") from None
    return _failed(errors) if errors else _executed(service, document, asked)


def _may_mutate(request: Request) -> bool:
    """Where the operation cannot be made out, the word `mutation` is enough."""
    with suppress(HttpError, GraphQLError, RecursionError):
        asked = body(request, _Operation)
        if operation := get_operation_ast(_document(asked.query)[0], asked.operation_name):
            return operation.operation is OperationType.MUTATION
    return b"mutation" in request.body or "content-encoding" in request.headers


def _executed(service: Service, document: DocumentNode, asked: _Operation) -> Value:
    root = {name: partial(_resolve, resolver, service) for name, resolver in _ROOT.items()}
    result = execute_sync(
        _schema(), document, root, None, asked.variables, asked.operation_name, middleware=[_no_introspection]
    )
    return {"data": result.data, **(_failed(result.errors) if result.errors else {})}


@cache
def _schema() -> GraphQLSchema:
    text = Path(__file__).with_name("schema.graphql").read_text(encoding="utf-8")
    for name, _ in NAMES.values():
        if f"type {name} " not in text:
            text += f"type {name} implements Entity {{ urn: String!, type: EntityType! }}\n"
    return build_schema(text)


@lru_cache(32)
def _document(text: str) -> tuple[DocumentNode, list[GraphQLError]]:
    document = parse(text, max_tokens=_MAX_TOKENS)
    return document, validate(_schema(), document)


def _resolve(resolver: Any, service: Service, _: object, /, **arguments: Any) -> Any:
    return resolver(service, **_present(arguments))


def _present(value: Any) -> Any:
    """To GMS a null is the same as no value."""
    if isinstance(value, dict):
        return {name: _present(item) for name, item in value.items() if item is not None}
    return [_present(item) for item in value] if isinstance(value, list) else value


def _no_introspection(resolve: Any, parent: Any, info: Any, /, **arguments: Any) -> Any:
    """A client would take this part of the schema for the whole, and silently drop the rest of its query."""
    if info.field_name == "__schema" or (info.field_name == "__type" and arguments["name"] != "SearchFlags"):
        raise NotModelled(f"GraphQL introspection of `{arguments.get('name', 'the schema')}`")
    return resolve(parent, info, **arguments)


def _failed(errors: list[GraphQLError]) -> Value:
    """Only a resolver's refusal is an answer. What does not fit this part of the schema may fit the whole."""
    for error in errors:
        cause = error.original_error
        if error.path is None:
            raise NotModelled(f"this part of GraphQL: {' '.join(error.message.split(' Did you')[0].split())}")
        if isinstance(cause, NotModelled) or not isinstance(cause, HttpError):
            raise cause or error
    return {"errors": [error.formatted for error in errors]}
