"""Runs a GraphQL request against the part of DataHub's schema that is modelled."""

import re
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any

from graphql import (
    DocumentNode,
    FieldNode,
    GraphQLError,
    GraphQLSchema,
    OperationDefinitionNode,
    OperationType,
    build_schema,
    execute_sync,
    get_operation_ast,
    parse,
    validate,
)
from msgspec import Struct

from gate.model.server.store import Value
from gate.model.standin.arguments import parse_body
from gate.model.standin.graphql import mutations, queries
from gate.model.standin.graphql.entity_types import GRAPHQL_NAMES
from gate.model.standin.service import Service
from gate.model.standin.wire import HttpError, NotModelled, Request

_MAX_TOKENS = 20_000
_MUTATION_KEYWORD = re.compile(r"\bmutation\b")  # for a document that does not parse
_RESOLVERS = queries.RESOLVERS | mutations.RESOLVERS


class _GraphQLBody(Struct, rename="camel"):
    query: str
    variables: Value | None = None
    operation_name: str | None = None


def answer_graphql(service: Service, request: Request) -> Value:
    """Run a GraphQL request, and return the JSON body of its response.

    If the request is a mutation, any HttpError gets `is_write` set, so it is reported as a refused write.
    """
    try:
        return _parse_and_execute(service, parse_body(request, _GraphQLBody))
    except HttpError as error:
        error.is_write = _may_be_mutation(request)
        if isinstance(error, NotModelled):
            error.operation = _describe_operation(request)
        raise


def _parse_and_execute(service: Service, asked: _GraphQLBody) -> Value:
    """Parse, validate and run an operation. A mutation with a syntax error is recorded as a refused write."""
    try:
        document, errors = _parse_and_validate(asked.query)
    except GraphQLError as error:
        if _MUTATION_KEYWORD.search(asked.query):
            mutations.record_refusal(service, error.message)
        return {"errors": [error.formatted]}
    except RecursionError:
        raise HttpError(400, "the query nests too deep") from None
    return _format_errors(errors) if errors else _execute(service, document, asked)


def _may_be_mutation(request: Request) -> bool:
    """Return whether a request is a mutation.

    If its operation cannot be parsed, the word `mutation` or a compressed body is enough.
    """
    if operation := _find_operation(request):
        return operation.operation is OperationType.MUTATION
    return b"mutation" in request.body or "content-encoding" in request.headers


def _describe_operation(request: Request) -> str:
    """Return the kind, the name and the top-level fields of a request's operation, or "" if it has none."""
    operation = _find_operation(request)
    if not operation:
        return ""
    selections = operation.selection_set.selections
    fields = [field.name.value for field in selections if isinstance(field, FieldNode)]
    name = f" {operation.name.value}" if operation.name else ""
    return f"{operation.operation.value}{name} {{ {' '.join(fields)} }}"


def _find_operation(request: Request) -> OperationDefinitionNode | None:
    """Return the operation that a request asks for, or None if it cannot be parsed."""
    with suppress(HttpError, GraphQLError, RecursionError):
        asked = parse_body(request, _GraphQLBody)
        document, _ = _parse_and_validate(asked.query)
        return get_operation_ast(document, asked.operation_name)
    return None


def _execute(service: Service, document: DocumentNode, asked: _GraphQLBody) -> Value:
    """Run a valid document, and return its `data` with any `errors`."""
    root = {name: partial(_call_resolver, resolver, service) for name, resolver in _RESOLVERS.items()}
    result = execute_sync(
        _load_schema(),
        document,
        root_value=root,
        variable_values=asked.variables,
        operation_name=asked.operation_name,
        middleware=[_refuse_introspection],
    )
    answer: Value = {"data": result.data}
    if result.errors:
        answer |= _format_errors(result.errors)
    return answer


@cache
def _load_schema() -> GraphQLSchema:
    """Build the schema from schema.graphql, adding a minimal type for each entity type that it omits."""
    text = Path(__file__).with_name("schema.graphql").read_text(encoding="utf-8")
    for name, _ in GRAPHQL_NAMES.values():
        if f"type {name} " not in text:
            text += f"type {name} implements Entity {{ urn: String!, type: EntityType! }}\n"
    return build_schema(text)


@lru_cache(32)
def _parse_and_validate(text: str) -> tuple[DocumentNode, list[GraphQLError]]:
    """Return a query's document, and its errors against the modelled schema."""
    document = parse(text, max_tokens=_MAX_TOKENS)
    return document, validate(_load_schema(), document)


def _call_resolver(resolver: Any, service: Service, _info: object, /, **arguments: Any) -> Any:
    """Call a GraphQL resolver with the service and the field's arguments, leaving out the null ones."""
    return resolver(service, **_drop_nulls(arguments))


def _drop_nulls(value: Any) -> Any:
    """Return a copy without null fields at any depth, since GMS treats a null as a missing value."""
    if isinstance(value, dict):
        return {name: _drop_nulls(item) for name, item in value.items() if item is not None}
    return [_drop_nulls(item) for item in value] if isinstance(value, list) else value


def _refuse_introspection(resolve: Any, parent: Any, info: Any, /, **arguments: Any) -> Any:
    """Resolve a field, but raise NotModelled for introspection of anything other than `SearchFlags`.

    A client would take the modelled part of the schema for the whole, and silently shorten its query.
    """
    if info.field_name == "__schema" or (info.field_name == "__type" and arguments["name"] != "SearchFlags"):
        raise NotModelled(f"GraphQL introspection of `{arguments.get('name', 'the schema')}`")
    return resolve(parent, info, **arguments)


def _format_errors(errors: list[GraphQLError]) -> Value:
    """Return the `errors` part of a GraphQL response, if each error is an HttpError from a resolver.

    NotModelled and any other exception of a resolver are raised again. A query that does not fit the modelled
    schema may fit DataHub's, so that raises NotModelled too.
    """
    for error in errors:
        if error.path is None:
            # A suggestion would name only what the modelled schema has.
            without_suggestion = error.message.split(" Did you")[0]
            raise NotModelled(f"this part of GraphQL: {' '.join(without_suggestion.split())}")
        cause = error.original_error
        if isinstance(cause, NotModelled) or not isinstance(cause, HttpError):
            raise cause or error
    return {"errors": [error.formatted for error in errors]}
