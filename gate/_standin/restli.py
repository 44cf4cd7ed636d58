"""A request's parameters as Rest.li reads them, which differs between protocols 1.0 and 2.0."""

import json
import re
from functools import lru_cache
from typing import Any, NoReturn
from urllib.parse import unquote

from .errors import HttpError
from .wire import Request

_SYNTAX = re.compile(r"[(),:]")
_unquote = lru_cache(256)(unquote)  # Successive reads tend to name the same entity.


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"Non-standard token '{name}'")


parse_json = json.JSONDecoder(parse_constant=_refuse_constant).decode


def action_arguments(request: Request, *required: str) -> dict[str, Any]:
    try:
        arguments = parse_json(request.body.decode())
    except (ValueError, RecursionError) as error:
        raise HttpError(400, f"Cannot parse request entity: {error}") from None
    if not isinstance(arguments, dict):
        raise HttpError(400, "The request entity is not an object")
    for name in required:
        if arguments.get(name) is None:
            raise HttpError(400, f"Parameter '{name}' is required")
    return arguments


class Query:
    def __init__(self, request: Request) -> None:
        self._protocol_2 = request.headers.get("x-restli-protocol-version", "").startswith("2.")
        self._raw: dict[str, list[str]] = {}
        for pair in request.query.split("&"):
            name, _, value = pair.partition("=")
            self._raw.setdefault(name, []).append(value)

    def __contains__(self, name: str) -> bool:
        return name in self._raw

    def decode(self, text: str) -> str:
        return _unquote(text if self._protocol_2 else text.replace("+", " "))

    def text(self, name: str, default: str | None = None) -> str:
        if default is not None and name not in self:
            return default
        return self._item(name, self._only(name))

    def flag(self, name: str, default: bool) -> bool:
        return self.text(name, str(default)).lower() == "true"

    def integer(self, name: str, default: int) -> int:
        try:
            return int(self.text(name, str(default)))
        except ValueError:
            raise HttpError(400, f"Parameter '{name}' must be an integer") from None

    def items(self, name: str) -> list[str]:
        if not self._protocol_2:
            return [self.decode(value) for value in self._values(name)]
        raw = self._only(name)
        if not (raw.startswith("List(") and raw.endswith(")")):
            raise HttpError(400, f"Parameter '{name}' must be a List(...)")
        inner = raw[len("List(") : -1]
        return [self._item(name, item) for item in inner.split(",")] if inner else []

    def _values(self, name: str) -> list[str]:
        if name not in self:
            raise HttpError(400, f"Parameter '{name}' is required")
        return self._raw[name]

    def _only(self, name: str) -> str:
        first, *others = self._values(name)
        if others:
            raise HttpError(400, f"Parameter '{name}' is repeated")
        return first

    def _item(self, name: str, raw: str) -> str:
        if self._protocol_2 and _SYNTAX.search(raw):
            raise HttpError(400, f"Invalid query parameters syntax in '{name}'")
        return self.decode(raw)
