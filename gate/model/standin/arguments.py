"""Reads a request's parameters and body into declared shapes, so that none is silently ignored."""

import json
import re
from collections.abc import Collection, Hashable
from functools import cache
from typing import Any, NoReturn, TypeVar, cast
from urllib.parse import unquote, unquote_plus

import msgspec

from gate.model.standin.errors import HttpError, NotModelled
from gate.model.standin.wire import Request

T = TypeVar("T")

_RESTLI_SYNTAX = re.compile(r"[(),:]")
_BINARY = re.compile("pson|protobuf|smile|multipart")  # the encodings that Rest.li has beside JSON
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field (`.*?`)")


class Arguments(msgspec.Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    """What a route understands. Anything else that a request names is not modelled."""


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def json_body(request: Request) -> Any:
    if encoding := request.headers.get("content-encoding", "").removeprefix("identity"):
        raise NotModelled(f"the content encoding `{encoding}`")
    media_type = request.headers.get("content-type", "json").partition(";")[0].strip().lower()
    # Rest.li reads a type that it does not know as JSON. Spring does not, and takes a form apart.
    if _BINARY.search(media_type) or (_is_openapi(request) and not media_type.endswith("json")):
        raise NotModelled(f"a body of the type `{media_type}`")
    try:
        try:
            return msgspec.json.decode(request.body)
        except msgspec.DecodeError:  # it refuses half a surrogate pair, which GMS takes
            return json.loads(request.body.decode(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise HttpError(400, f"the request's body is not JSON: {error}") from None


def shaped(given: Any, shape: type[T]) -> T:
    try:
        return msgspec.convert(given, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        if unknown := _UNKNOWN_FIELD.match(str(error)):
            raise NotModelled(f"the argument {unknown[1]}") from None
        raise HttpError(400, f"the request is malformed: {error}") from None


def body(request: Request, shape: type[T]) -> T:
    return shaped(json_body(request), shape)


def query(request: Request, shape: type[T]) -> T:
    """The query string. Rest.li 2.0 has a syntax of its own; its 1.0 and OpenAPI read a form."""
    given: dict[str, Any] = {}
    lists = _list_fields(cast(Hashable, shape))
    for name, values in _pairs(request).items():
        if name in lists:
            given[name] = _items(request, name, values)
        elif len(values) > 1:
            raise HttpError(400, f"the parameter `{name}` is repeated")
        else:
            given[name] = _text(request, name, values[0])
    return shaped(given, shape)


def require_json_answer(request: Request) -> None:
    accepted = request.headers.get("accept", "").lower()
    if _BINARY.search(accepted) and "json" not in accepted and "*/*" not in accepted:
        raise NotModelled(f"an answer of the type `{accepted}`")


def path_key(request: Request, raw: str) -> str:
    """A URN in the path. Only Rest.li 1.0 takes a plus sign there for a space."""
    return unquote(raw) if _is_restli_2(request) or _is_openapi(request) else unquote_plus(raw)


def action(request: Request) -> str | None:
    return _pairs(request).get("action", [None])[0]


def _pairs(request: Request) -> dict[str, list[str]]:
    pairs: dict[str, list[str]] = {}
    for pair in filter(None, request.query.split("&")):
        name, _, value = pair.partition("=")
        pairs.setdefault(name, []).append(value)
    return pairs


@cache
def _list_fields(shape: Any) -> Collection[str]:
    return {field.encode_name for field in msgspec.structs.fields(shape) if "list[" in str(field.type)}


def _is_openapi(request: Request) -> bool:
    return request.path.startswith("/openapi/")


def _is_restli_2(request: Request) -> bool:
    return request.headers.get("x-restli-protocol-version", "").startswith("2.") and not _is_openapi(request)


def _items(request: Request, name: str, values: list[str]) -> list[str]:
    if _is_openapi(request):
        return [item for value in values for item in unquote_plus(value).split(",") if item]
    if not _is_restli_2(request):
        return [unquote_plus(value) for value in values]
    if len(values) > 1 or not (values[0].startswith("List(") and values[0].endswith(")")):
        raise HttpError(400, f"under Rest.li 2.0 the parameter `{name}` must be one List(...)")
    inner = values[0][len("List(") : -1]
    return [_text(request, name, item) for item in inner.split(",")] if inner else []


def _text(request: Request, name: str, raw: str) -> str:
    if not _is_restli_2(request):
        return unquote_plus(raw)
    if _RESTLI_SYNTAX.search(raw):
        raise HttpError(400, f"under Rest.li 2.0 the parameter `{name}` must escape `(`, `)`, `,` and `:`")
    return unquote(raw)
