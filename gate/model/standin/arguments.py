"""Parses a request's parameters and body into declared types, so that no argument is silently ignored."""

import json
import re
from collections.abc import Collection, Hashable
from functools import cache
from typing import Any, NoReturn, TypeVar, cast
from urllib.parse import unquote, unquote_plus

import msgspec

from gate.model.standin.wire import HttpError, NotModelled, Request

T = TypeVar("T")

_RESTLI_SYNTAX = re.compile(r"[(),:]")
_BINARY_MEDIA_TYPE = re.compile("pson|protobuf|smile|multipart")  # the encodings that Rest.li has beside JSON
_UNKNOWN_FIELD = re.compile(r"Object contains unknown field (`.*?`)")


class Arguments(msgspec.Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    """The base class for the arguments that a route understands. Any other argument gets HTTP 501."""


def parse_body(request: Request, shape: type[T]) -> T:
    """Decode the request's JSON body into this type."""
    return convert(decode_json_body(request), shape)


def parse_query(request: Request, shape: type[T]) -> T:
    """Decode the request's query string into this `Arguments` class.

    Rest.li 2.0 has a syntax of its own. Rest.li 1.0 and OpenAPI use form encoding.
    """
    given: dict[str, Any] = {}
    list_fields = _find_list_fields(cast(Hashable, shape))
    for name, values in _split_query(request).items():
        if name in list_fields:
            given[name] = _decode_list(request, name, values)
        elif len(values) > 1 and not _is_repeated_flag(request, values):
            raise HttpError(400, f"the parameter `{name}` is repeated")
        else:
            given[name] = _decode_text(request, name, values[0])
    return convert(given, shape)


def convert(given: Any, shape: type[T]) -> T:
    """Convert plain JSON values to this type. An unknown field gets HTTP 501, and any other mismatch 400."""
    try:
        return msgspec.convert(given, shape, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        if unknown := _UNKNOWN_FIELD.match(str(error)):
            raise NotModelled(f"the argument {unknown[1]}") from None
        raise HttpError(400, f"the request is malformed: {error}") from None


def decode_json_body(request: Request) -> Any:
    """Return the body as plain JSON values. A compressed body or another media type gets HTTP 501."""
    if encoding := request.headers.get("content-encoding", "").removeprefix("identity"):
        raise NotModelled(f"the content encoding `{encoding}`")
    media_type = request.headers.get("content-type", "json").partition(";")[0].strip().lower()
    # Rest.li reads a type that it does not know as JSON. Spring does not, and takes a form apart.
    if _BINARY_MEDIA_TYPE.search(media_type) or (_is_openapi(request) and not media_type.endswith("json")):
        raise NotModelled(f"a body of the type `{media_type}`")
    try:
        try:
            return msgspec.json.decode(request.body)
        except msgspec.DecodeError:  # msgspec refuses half a surrogate pair, which GMS accepts.
            return json.loads(request.body.decode(), parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise HttpError(400, f"the request's body is not JSON: {error}") from None


def require_json_accepted(request: Request) -> None:
    """Raise NotModelled if the Accept header asks for a binary encoding and does not allow JSON."""
    accepted = request.headers.get("accept", "").lower()
    if _BINARY_MEDIA_TYPE.search(accepted) and "json" not in accepted and "*/*" not in accepted:
        raise NotModelled(f"an answer of the type `{accepted}`")


def decode_path_segment(request: Request, raw: str) -> str:
    """Percent-decode a segment of the path, such as a URN. Only Rest.li 1.0 reads a plus sign as a space."""
    return unquote(raw) if _is_restli_2(request) or _is_openapi(request) else unquote_plus(raw)


def get_action(request: Request) -> str | None:
    """Return the Rest.li action that the query string names, if any."""
    return _split_query(request).get("action", [None])[0]


def _refuse_constant(name: str) -> NoReturn:
    """Refuse NaN and Infinity, which Python's parser would accept."""
    raise ValueError(f"{name} is not JSON")


def _split_query(request: Request) -> dict[str, list[str]]:
    """Return the values of each query parameter, still percent-encoded."""
    parameters: dict[str, list[str]] = {}
    for pair in request.query.split("&"):
        if pair:
            name, _, value = pair.partition("=")
            parameters.setdefault(name, []).append(value)
    return parameters


@cache
def _find_list_fields(shape: Any) -> Collection[str]:
    """Return the wire names of the fields that this `Arguments` class declares as lists."""
    return {field.encode_name for field in msgspec.structs.fields(shape) if "list[" in str(field.type)}


def _is_openapi(request: Request) -> bool:
    """Return whether the request's path is under `/openapi/`."""
    return request.path.startswith("/openapi/")


def _is_repeated_flag(request: Request, values: list[str]) -> bool:
    """Return whether these are the values of a boolean parameter of OpenAPI, which takes the first."""
    return _is_openapi(request) and all(value.lower() in ("true", "false") for value in values)


def _is_restli_2(request: Request) -> bool:
    """Return whether this is a Rest.li request that declares protocol version 2."""
    return request.headers.get("x-restli-protocol-version", "").startswith("2.") and not _is_openapi(request)


def _decode_list(request: Request, name: str, values: list[str]) -> list[str]:
    """Decode a list parameter: `a,b` in OpenAPI, a repeated name in Rest.li 1.0, `List(a,b)` in 2.0."""
    if _is_openapi(request):
        return [item for value in values for item in unquote_plus(value).split(",") if item]
    if not _is_restli_2(request):
        return [unquote_plus(value) for value in values]
    if len(values) > 1 or not (values[0].startswith("List(") and values[0].endswith(")")):
        raise HttpError(400, f"under Rest.li 2.0 the parameter `{name}` must be one List(...)")
    inner = values[0][len("List(") : -1]
    return [_decode_text(request, name, item) for item in inner.split(",")] if inner else []


def _decode_text(request: Request, name: str, raw: str) -> str:
    """Percent-decode one value of a parameter. Rest.li 2.0 requires its own punctuation to be escaped."""
    if not _is_restli_2(request):
        return unquote_plus(raw)
    if _RESTLI_SYNTAX.search(raw):
        raise HttpError(400, f"under Rest.li 2.0 the parameter `{name}` must escape `(`, `)`, `,` and `:`")
    return unquote(raw)
